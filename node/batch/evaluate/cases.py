"""Runs a method on labelled images, and compares what it finds in each with the labels."""

import time
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, replace
from functools import partial

from node.analysis.files import read_file
from node.analysis.mammogram import read_dicom
from node.batch.analyze.inputs import header_of
from node.batch.evaluate.gallery import Tile, tiles_of
from node.batch.evaluate.labels import LabelledImage
from node.batch.evaluate.labels.collector import is_speck_sized
from node.dicom.kinds import kinds_of
from node.dicom.pixels import DicomFile
from node.dicom.values import words
from node.dicom.views import side_of
from node.errors import NodeError
from node.records import AnalysisOptions, ImageKind
from node.workers.pool import LocalWorkers
from pipeline.methods import load_method
from pipeline.records import Mammogram, NotAnalyzableError
from pipeline.scoring import MISSED, Overlap, hit_score, overlap, specks_found

DEADLINE_SECONDS = 600
_SIDES = {"L": "L", "LEFT": "L", "R": "R", "RIGHT": "R"}
_NOTHING = Overlap(dice=0, false_positive=0, false_negative=1)


@dataclass(frozen=True, kw_only=True)
class Stated:
    """What the image's own header says. A picture says nothing."""

    kinds: tuple[ImageKind, ...] = ()
    side: str = ""
    study_uid: str = ""

    @classmethod
    def by(cls, image: LabelledImage) -> "Stated":
        if not (header := header_of(image.path)):
            return cls()
        return cls(kinds=kinds_of(header), side=side_of(header), study_uid=words(header, "StudyInstanceUID"))


@dataclass(frozen=True, kw_only=True)
class Case:
    image: LabelledImage
    stated: Stated = Stated()
    failure: str | None = None
    cpu_seconds: float | None = None  # from file to findings
    hit_scores: tuple[float, ...]  # for each labelled cluster, the score of the best hit, or MISSED
    cluster_scores: tuple[float, ...] = ()  # of every cluster that was found, marked or not
    specks_found: int = 0
    breast: Overlap | None  # None where not labelled
    pectoral: Overlap | None
    unsearched: float = 0  # the share of the breast
    tiny_labels: int = 0  # labelled clusters that are too small to be one
    tiles: tuple[Tile, ...] = ()

    @property
    def patient_key(self) -> tuple[str, str]:
        """Where the labels name no patient, a study stands for one."""
        if self.image.names_patient or not self.stated.study_uid:
            return self.image.patient_key
        return "", self.stated.study_uid

    @property
    def side(self) -> str | None:
        sides = (self.stated.side, _SIDES.get(self.image.side or ""))
        return next((side for side in sides if side in ("L", "R")), None)

    @property
    def is_clear(self) -> bool:
        """An image that failed has no marks, and that is no merit of the method's."""
        return self.image.is_clear and self.failure is None

    @property
    def is_benign(self) -> bool:
        return self.image.is_benign and self.failure is None

    @classmethod
    def failed(cls, image: LabelledImage, error: BaseException) -> "Case":
        """Everything that is labelled counts as missed."""
        # Only our own messages are known to hold nothing of the patient's.
        ours = isinstance(error, NodeError | NotAnalyzableError)
        return cls(
            image=image,
            stated=Stated.by(image),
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
        mammogram = _load(image, options)
        findings = method(mammogram)
    except Exception as error:
        return Case.failed(image, error)
    cpu_seconds = time.process_time() - started
    shape, spacing_mm = mammogram.pixels.shape, mammogram.spacing_mm
    return Case(
        image=image,
        stated=Stated.by(image),
        cpu_seconds=cpu_seconds,
        hit_scores=tuple(hit_score(findings.clusters, label, spacing_mm) for label in image.clusters),
        cluster_scores=tuple(float(cluster.score) for cluster in findings.clusters),
        specks_found=specks_found(findings.calcifications, image.specks, spacing_mm),
        breast=overlap(findings.breast, image.breast, shape) if image.breast else None,
        pectoral=overlap(findings.pectoral, image.pectoral, shape) if image.pectoral else None,
        unsearched=findings.unsearched.share if findings.unsearched else 0,
        tiny_labels=sum(is_speck_sized(label, max(spacing_mm)) for label in image.clusters),
        tiles=tuple(tiles_of(image, mammogram, findings)) if gallery else (),
    )


def _load(image: LabelledImage, options: AnalysisOptions) -> Mammogram:
    data, options, _ = read_file(image.path, replace(options, spacing_mm=image.spacing_mm, view=image.view))
    mammogram = read_dicom(DicomFile.parse(data), options).mammogram
    image.check_fit(mammogram)
    return mammogram
