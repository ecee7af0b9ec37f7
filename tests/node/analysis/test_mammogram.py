import numpy as np
import pytest
from pydicom import uid

from node.analysis.mammogram import SkippedError, orientation_notes, read_dicom
from node.cli.demo.phantom import generate_view
from node.dicom.pixels import DicomFile
from node.records import AnalysisOptions
from tests.support.dicom_files import cells_of, changed, code, tiny_view, to_bytes, with_stream

TINY, VIEW = tiny_view(), generate_view()
PIXELS = cells_of(VIEW)
MAGNIFIED = {"EstimatedRadiographicMagnificationFactor": 1.5}


def reading(dataset, **options):
    return read_dicom(DicomFile.parse(to_bytes(dataset)), AnalysisOptions(**options))


def modified(value):
    return {"ViewCodeSequence": [code("R-10226", "SNM3", ViewModifierCodeSequence=[code(value)])]}


@pytest.mark.parametrize(
    ("values", "reason"),
    [
        (modified("399163009"), "magnified"),
        (modified("R-102D6"), "magnified"),
        (MAGNIFIED | {"ImagerPixelSpacing": None, "PixelSpacing": [0.2, 0.2]}, "scale is unknown"),
        (MAGNIFIED | {"ImagerPixelSpacing": [0.2, 0.2], "PixelSpacing": [0.19, 0.19]}, "scale is unknown"),
        (
            MAGNIFIED | {"PixelSpacing": [0.2, 0.2], "PixelSpacingCalibrationType": "GEOMETRY"},
            "scale is unknown",
        ),
        (
            {"SeriesDescription": "L MLO MAG", "EstimatedRadiographicMagnificationFactor": None},
            "scale is unknown",
        ),
        ({"PaddleDescription": "10cm MAG"}, "magnified"),
        ({"ViewCodeSequence": [code("127457009")]}, "specimen"),
        ({"ViewCodeSequence": [code("119376003")]}, "specimen"),
        ({"ImageType": ["ORIGINAL", "PRIMARY", "STEREO_SCOUT"]}, "stereotactic"),
        ({"ImageType": ["ORIGINAL", "PRIMARY", "PREFIRE"]}, "biopsy"),
        ({"ImageType": ["ORIGINAL", "PRIMARY", "POST_CONTRAST"]}, "contrast"),
        ({"ImageType": ["ORIGINAL", "PRIMARY", "TOMO_PROJ"]}, "projections"),
        ({"ImageType": ["DERIVED", "PRIMARY", "TOMOSYNTHESIS", "NONE"]}, "not marked as synthesized"),
        ({"SOPClassUID": uid.BreastTomosynthesisImageStorage}, "Tomosynthesis"),
        ({"NumberOfFrames": 2}, "several frames"),
        ({"QualityControlImage": "YES"}, "quality control"),
        ({"ViewPosition": "FLATFIELD"}, "quality control"),
        (modified("399161006"), "both breasts"),
        ({"ImageLaterality": "B"}, "both breasts"),
        ({"LossyImageCompression": "01"}, "Lossy"),
        ({"ManufacturerModelName": "mammonode"}, "routed back"),
        ({"SOPClassUID": uid.DigitalMammographyXRayImageStorageForProcessing}, "For Processing"),
        ({"SOPClassUID": uid.SecondaryCaptureImageStorage}, "include secondary-capture"),
        (
            {
                "SOPClassUID": uid.DigitalXRayImageStorageForPresentation,
                "Modality": "DX",
                "BodyPartExamined": "CHEST",
            },
            "Not a mammogram: Digital X-Ray Image that shows the body part CHEST",
        ),
        ({"SOPClassUID": uid.CTImageStorage}, "Not a mammogram: CT"),
        ({"PhotometricInterpretation": "PALETTE COLOR"}, "greyscale"),
        ({"ImagerPixelSpacing": None}, "No pixel spacing"),
        ({"ImagerPixelSpacing": [0.1, 0.1, 0.1]}, "unreadable: ImagerPixelSpacing"),
        ({"ImagerPixelSpacing": [0.2, 0.25]}, "0.2 x 0.25 mm"),
        ({"ImagerPixelSpacing": [0.019, 0.019]}, "0.019 mm"),
        ({"ImagerPixelSpacing": [0.02, 0.02]}, "not the size of a mammogram"),
    ],
)
def test_what_is_skipped(values, reason):
    with pytest.raises(SkippedError, match=reason):
        reading(changed(TINY, **values))


def test_a_lossy_syntax_is_skipped_without_being_decoded():
    with pytest.raises(SkippedError, match="Lossy"):
        reading(with_stream(TINY, uid.JPEGExtended12Bit, b"no JPEG at all"))


@pytest.mark.parametrize(
    "values",
    [
        {"ImageType": ["DERIVED", "PRIMARY", "LEFT"]},
        {"EstimatedRadiographicMagnificationFactor": 1.073},
        {"SeriesDescription": "L CC-View"},
        {"PaddleDescription": "24x29 IMAGING"},
        {"ImagerPixelSpacing": [0.249, 0.249]},
        modified("399209000"),
    ],
)
def test_what_is_not_skipped(values):
    assert reading(changed(TINY, **values)).mammogram.view == "MLO"


def test_what_a_site_can_switch_on_or_supply():
    bare = changed(
        TINY,
        SOPClassUID=uid.SecondaryCaptureImageStorage,
        ImagerPixelSpacing=None,
        ViewCodeSequence=None,
        ViewPosition=None,
        SeriesDescription=None,
    )
    supplied = reading(bare, other_classes=True, spacing_mm=0.19, view="CC").mammogram
    assert (supplied.spacing_mm, supplied.view) == ((0.19, 0.19), "CC")
    stated = reading(TINY, spacing_mm=0.19, view="CC").mammogram
    assert (stated.spacing_mm, stated.view) == ((0.2, 0.2), "MLO")


@pytest.mark.parametrize(
    ("pixels", "values"),
    [
        (PIXELS, {"WindowCenter": 100, "WindowWidth": 10, "PixelIntensityRelationshipSign": 1}),
        (4095 - PIXELS, {"PhotometricInterpretation": "MONOCHROME1", "PresentationLUTShape": "INVERSE"}),
        (4095 - PIXELS, {"RescaleSlope": -1, "RescaleIntercept": 4095}),
        (PIXELS.astype(np.int16) - 2048, {"PixelRepresentation": 1}),
    ],
    ids=["window", "monochrome1", "slope", "signed"],
)
def test_calcium_comes_out_bright_and_unwindowed(pixels, values):
    found = reading(changed(VIEW, pixels, **values))
    assert np.array_equal(found.mammogram.pixels, PIXELS) and not found.notes


def test_a_negative_that_claims_to_be_a_positive_is_turned_and_noted():
    found = reading(changed(VIEW, 4095 - PIXELS))
    assert np.array_equal(found.mammogram.pixels, PIXELS) and "inverted" in found.notes[0]


def padded(pixels, low, high=None, **values):
    dataset = changed(VIEW, pixels, **values)
    dataset.add_new("PixelPaddingValue", "US", low)
    if high is not None:
        dataset.add_new("PixelPaddingRangeLimit", "US", high)
    return reading(dataset).mammogram.pixels


def test_a_range_of_padding_becomes_flat_air_in_either_polarity():
    noisy = np.where(PIXELS <= 30, np.random.default_rng(0).integers(0, 31, PIXELS.shape), PIXELS).astype(
        np.uint16
    )
    assert np.array_equal(padded(noisy, 0, 30), np.maximum(PIXELS, 31))
    assert np.array_equal(
        padded(4095 - noisy, 4095, 4065, PhotometricInterpretation="MONOCHROME1"), np.maximum(PIXELS, 31)
    )


def test_bright_padding_goes_dark_but_a_saturated_speck_stays():
    expected = PIXELS.copy()
    expected[500, 300] = 4095
    stored = expected.copy()
    stored[:, -100:] = 4095
    assert np.array_equal(padded(stored, 4095), expected)


def test_notes():
    found = reading(changed(TINY, BreastImplantPresent="YES", PartialView="YES", Laterality="R"))
    assert [note.split()[1] for note in found.notes] == ["method", "implant", "partial", "header"]
    assert found.mammogram.side is None


@pytest.mark.parametrize(
    ("orientation", "agrees"), [("A\\FR", True), ("P\\F", False), ("R\\P", False), ("R\\A", True), ("", True)]
)
def test_the_chest_wall_is_checked_against_the_breast(orientation, agrees):
    top_left = ((0, 0), (60, 0), (0, 60))
    assert (
        bool(orientation_notes(changed(TINY, PatientOrientation=orientation), top_left, (100, 100))) != agrees
    )


def test_a_spot_view_need_not_reach_the_chest_wall():
    middle, edge = ((30, 30), (70, 30), (50, 70)), {"PatientOrientation": "A\\F"}
    assert orientation_notes(changed(TINY, **edge), middle, (100, 100))
    assert not orientation_notes(changed(TINY, PaddleDescription="SPOT", **edge), middle, (100, 100))
