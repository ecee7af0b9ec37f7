"""Findings and result objects made by hand, so that the writers can be tested without a method."""

import io
from dataclasses import replace

from node.analysis.identity import identify
from node.analysis.mammogram import read_dicom
from node.analysis.outcome import Outcome, ReportedImage
from node.analysis.results.image import write_image_results
from node.cli.demo.phantom import planted_specks
from node.dicom.header import read_header
from node.dicom.pixels import DicomFile
from node.records import AnalysisOptions, ResultKind, Status
from pipeline.clustering import make_cluster
from pipeline.outlines import outline_of
from pipeline.records import Calcification, Findings
from tests.support.dicom_files import to_bytes

MODEL_HASH = "0123456789abcdef" * 4


def findings_at(points, mammogram, *, score=0.87):
    """The bright region as the breast, a triangle as the muscle of an MLO, and the points as one marked cluster."""
    rows, columns = mammogram.pixels.shape
    chest, inward = (0, 0.25) if mammogram.side != "R" else (columns - 1, -0.25)
    muscle = ((chest, 0.0), (chest + inward * columns, 0.0), (chest, 0.55 * rows))
    specks = tuple(Calcification(x=x, y=y, score=0.9, length_mm=0.5, width_mm=0.4) for x, y in points)
    clusters = [make_cluster(specks, score, mammogram.spacing_mm, (rows, columns))] if specks else []
    return Findings(
        breast=outline_of(mammogram.pixels > mammogram.pixels.min()),
        pectoral=muscle if mammogram.view == "MLO" else None,
        calcifications=specks,
        clusters=tuple(replace(cluster, marked=True) for cluster in clusters),
    )


def analyzed(dataset, points=None, kinds=tuple(ResultKind), *, notes=(), **changes):
    """The image as reports see it, and its own results by kind. `points` default to the phantom's specks."""
    file = DicomFile.parse(to_bytes(dataset))
    mammogram = read_dicom(file, AnalysisOptions(for_processing=True, other_classes=True)).mammogram
    if points is None:
        points = [speck.center for speck in planted_specks(mammogram.side, mammogram.view)]
    outcome = Outcome(
        status=Status.ANALYZED,
        findings=replace(findings_at(points, mammogram), **changes),
        method="speck-net",
        model_hash=MODEL_HASH,
        operating_point="balanced",
        spacing_mm=mammogram.spacing_mm,
        notes=notes,
    )
    results = write_image_results(kinds, file.header, mammogram, outcome)
    return ReportedImage(header=identify(file.header).header, outcome=outcome), {
        each.kind: each for each in results
    }


def not_analyzed(dataset, status=Status.FAILED, reason="The pixel data is cut short"):
    header = identify(read_header(io.BytesIO(to_bytes(dataset)))).header
    return ReportedImage(header=header, outcome=Outcome(status=status, reason=reason))
