"""Real pixels in files as faulty senders write them. Each differs from `clean.dcm` in one way."""

from functools import cache

import pytest

from node.analysis.identity import identify
from node.analysis.image import analyze_dicom
from node.dicom.pixels import DicomFile
from node.records import AnalysisOptions
from tests.support.needs import need_data


@cache
def analyzed(name, **options):
    data = (need_data() / "field" / f"{name}.dcm").read_bytes()
    return identify(DicomFile.parse(data).header), analyze_dicom(data, AnalysisOptions(**options)).outcome


@pytest.mark.parametrize(
    "name",
    ["bits_stored_too_low", "lossless_under_lossy_syntax", "no_closing_delimiter", "side_in_view_position"],
)
def test_the_findings_are_those_of_the_clean_file(name):
    (identity, outcome), (_, clean) = analyzed(name), analyzed("clean")
    assert clean.marks and (outcome.findings, outcome.pixel_sha256) == (clean.findings, clean.pixel_sha256)
    assert (identity.side, identity.view) == ("L", "MLO")
    assert ["more bits" in note for note in outcome.notes] == [True] * (name == "bits_stored_too_low")


def test_a_stripped_header_needs_only_a_spacing():
    assert analyzed("stripped_header")[1].reason.startswith("No pixel spacing")
    outcome, clean = analyzed("stripped_header", spacing_mm=0.1138)[1], analyzed("clean")[1]
    assert (outcome.findings.clusters, outcome.findings.breast) == (
        clean.findings.clusters,
        clean.findings.breast,
    )
