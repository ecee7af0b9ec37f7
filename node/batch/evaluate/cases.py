"""Runs a method on labelled images, and compares what it finds in each with the labels."""

import time
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from functools import partial

from node.batch.evaluate.gallery import Tile, tiles_of
from node.batch.evaluate.labels import LabelledImage
from node.errors import NodeError
from node.records import AnalysisOptions
from node.workers.pool import LocalWorkers
from pipeline.methods import load_method
from pipeline.records import NotAnalyzableError
from pipeline.scoring import MISSED, Overlap, hit_score, overlap, specks_found

DEADLINE_SECONDS = 600
_NOTHING = Overlap(dice=0, false_positive=0, false_negative=1)


@dataclass(frozen=True, kw_only=True)
class Case:
    image: LabelledImage
    failure: str | None = None
    cpu_seconds: float | None = None  # from file to findings
    hit_scores: tuple[float, ...]  # for each labelled cluster, the score of the best hit, or MISSED
    cluster_scores: tuple[float, ...] = ()  # of every cluster that was found, marked or not
    specks_found: int = 0
    breast: Overlap | None  # None where not labelled
    pectoral: Overlap | None
    tiles: tuple[Tile, ...] = ()

    @classmethod
    def failed(cls, image: LabelledImage, error: BaseException) -> "Case":
        """Everything that is labelled counts as missed."""
        # Only our own messages are known to hold nothing of the patient's.
        ours = isinstance(error, NodeError | NotAnalyzableError)
        return cls(
            image=image,
            failure=str(error) if ours else f"The analysis raised {type(error).__name__}",
            hit_scores=(MISSED,) * len(image.clusters),
            breast=_NOTHING if image.breast else None,
            pectoral=_NOTHING if image.pectoral else None,
        )


def run_cases(
    images: Sequence[LabelledImage], options: AnalysisOptions, *, workers: int = 1, gallery: bool = False
) -> Iterator[Case]:
    """One case for each image, in their order, whatever becomes of it."""
    run = partial(_run_case, options, gallery)
    if (count := min(workers, len(images))) <= 1:
        yield from map(run, images)
        return
    with LocalWorkers(count, DEADLINE_SECONDS) as pool:
        futures: list[Future[Case]] = [pool.submit(run, image) for image in images]
        for image, future in zip(images, futures, strict=True):
            yield Case.failed(image, error) if (error := future.exception()) else future.result()


def _run_case(options: AnalysisOptions, gallery: bool, image: LabelledImage) -> Case:
    method = load_method(options.method, options.operating_point, options.models_dir)
    started = time.process_time()
    try:
        mammogram = image.load()
        findings = method(mammogram)
    except Exception as error:
        return Case.failed(image, error)
    cpu_seconds = time.process_time() - started
    shape, spacing_mm = mammogram.pixels.shape, mammogram.spacing_mm
    return Case(
        image=image,
        cpu_seconds=cpu_seconds,
        hit_scores=tuple(hit_score(findings.clusters, label, spacing_mm) for label in image.clusters),
        cluster_scores=tuple(float(cluster.score) for cluster in findings.clusters),
        specks_found=specks_found(findings.calcifications, image.specks, spacing_mm),
        breast=overlap(findings.breast, image.breast, shape) if image.breast else None,
        pectoral=overlap(findings.pectoral, image.pectoral, shape) if image.pectoral else None,
        tiles=tuple(tiles_of(image, mammogram, findings)) if gallery else (),
    )
