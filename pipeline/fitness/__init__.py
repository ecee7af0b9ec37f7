"""Judges from the pixels whether an image can be searched for calcifications, and how much of it."""

import math

import numpy as np

from pipeline.anatomy import Anatomy
from pipeline.fitness.cells import grown, measure_cells
from pipeline.fitness.flaws import Flaw, find_flaws, judged_cells
from pipeline.fitness.shape import find_gaps, has_breast_shape
from pipeline.fitness.strays import find_strays
from pipeline.records import Mammogram, NotAnalyzableError, Unsearched

MOST_FLAWED = 0.8  # of what the image shows of the breast


def judge_fitness(mammogram: Mammogram, anatomy: Anatomy) -> Unsearched | None:
    """What cannot be searched, or None if all can. Raises `NotAnalyzableError` if the image is unfit."""
    # A close-up has any shape, and an implant can make a breast wider than its base.
    if not (mammogram.partial or mammogram.implant or has_breast_shape(mammogram, anatomy.breast)):
        raise NotAnalyzableError("No breast was found in the image: it shows no chest wall with a skin line")
    cells = measure_cells(mammogram, anatomy.breast)
    judged = judged_cells(cells, implant=mammogram.implant, partial=mammogram.partial)
    flaws = find_flaws(cells, judged)
    shares = {flaw: float(mask[judged].mean()) for flaw, mask in flaws.items()}
    flawed, worst = sum(shares.values()), max(shares, key=shares.__getitem__)
    if flawed - shares[Flaw.SOFT] > MOST_FLAWED:
        raise NotAnalyzableError(f"The image {worst}, so calcifications could not be seen in it")
    gaps = [] if mammogram.partial else find_gaps(mammogram, anatomy)
    strays = find_strays(mammogram, anatomy.breast)
    if not (flawed or gaps or strays):
        return None
    # The edge at which the outline leaves tissue out is often a gap too, and that tissue counts once.
    within = min(math.prod(1 - part.share for part in parts) for parts in (gaps, strays))
    searched = (1 - flawed) * within
    # An edge cell is partly sound, and so is not counted, but a speck may be lost in it.
    regions = cells.outlines(grown(np.any(list(flaws.values()), axis=0)))
    causes = {
        "a part of it is missing from the image": gaps,
        "some tissue lies apart from the rest": strays,
        f"the image {worst} there": flawed,
    }
    return Unsearched(
        share=max(round(1 - searched, 2), 0.01),
        regions=(*(part.region for part in (*gaps, *strays)), *regions),
        cause=", and ".join(cause for cause, applies in causes.items() if applies),
    )
