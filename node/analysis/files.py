"""Reads a file from disk, DICOM or picture, as the node would have received it."""

from dataclasses import replace
from pathlib import Path

from node.analysis.mammogram import SkippedError, read_dicom
from node.analysis.pictures import is_picture, picture_as_dicom
from node.dicom.header import SIGNATURE_BYTES, NotDicomError, UnreadableError, looks_like_dicom
from node.dicom.pixels import DicomFile
from node.records import AnalysisOptions
from pipeline.records import Mammogram

MAX_FILE_BYTES = 2 << 30


def read_file(path: Path, options: AnalysisOptions) -> tuple[bytes, AnalysisOptions, bool]:
    """DICOM bytes, the options to analyze them with, and whether they were made from a picture."""
    try:
        with path.open("rb", buffering=0) as file:
            start = file.read(SIGNATURE_BYTES)
            if not (is_picture(start) or looks_like_dicom(start)):
                raise NotDicomError  # without reading the rest, which may be a video
            if path.stat().st_size > MAX_FILE_BYTES:
                raise UnreadableError(f"The file is larger than {MAX_FILE_BYTES >> 30} GB")
            file.seek(0)
            data = file.read()
    except OSError as error:
        raise UnreadableError(f"The file cannot be read: {error.strerror}") from error
    if not is_picture(data):
        return data, options, False
    if options.spacing_mm is None:
        raise SkippedError("A picture states no pixel spacing: give it in mm with --spacing")
    return (
        picture_as_dicom(data, options.spacing_mm, options.view),
        replace(options, other_classes=True),
        True,
    )


def read_mammogram(path: Path, *, spacing_mm: float | None = None, view: str | None = None) -> Mammogram:
    """What a method would be given. Raises a `NodeError` for an image that would be skipped or would fail."""
    data, options, _ = read_file(path, AnalysisOptions(spacing_mm=spacing_mm, view=view, other_classes=True))
    return read_dicom(DicomFile.parse(data), options).mammogram
