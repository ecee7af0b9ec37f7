"""Judges from the pixels whether an image can be searched for calcifications, and how much of it."""

import numpy as np

from pipeline.anatomy import Anatomy
from pipeline.fitness.detail import Flaw, find_flaws, grown, judged_cells, measure
from pipeline.fitness.shape import find_gaps, has_breast_shape
from pipeline.records import Mammogram, NotAnalyzableError, Unsearched

MOST_FLAWED = 0.8  # of what the image shows of the breast


def judge_fitness(mammogram: Mammogram, anatomy: Anatomy) -> Unsearched | None:
    """What cannot be searched, or None if all can. Raises `NotAnalyzableError` if the image is unfit."""
    cells = measure(mammogram, anatomy.breast)
    judged = judged_cells(cells, implant=mammogram.implant)
    flaws = find_flaws(cells, judged)
    flawed = np.logical_or.reduce(list(flaws.values()))
    share, worst = float(flawed[judged].mean()), max(flaws, key=lambda flaw: flaws[flaw].sum())
    if not (mammogram.partial or mammogram.implant or has_breast_shape(mammogram, anatomy.breast)):
        raise NotAnalyzableError("No breast was found in the image: it shows no chest wall with a skin line")
    if share - flaws[Flaw.SOFT][judged].mean() > MOST_FLAWED:
        raise NotAnalyzableError(f"The image {worst}, so no calcification could be seen in most of it")
    gaps = [] if mammogram.partial else find_gaps(mammogram, anatomy)
    if not share and not gaps:
        return None
    shown = np.prod([1 - gap.share for gap in gaps])
    causes = {"a part of it is missing from the image": gaps, f"the image {worst} there": share}
    return Unsearched(
        share=round(max(1 - float(shown) * (1 - share), 0.01), 2),
        regions=(*(gap.region for gap in gaps), *cells.outlines(grown(flawed) & cells.breast)),
        cause=", and ".join(cause for cause, applies in causes.items() if applies),
    )
