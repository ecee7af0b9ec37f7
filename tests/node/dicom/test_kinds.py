import io

import pytest
from pydicom import uid

from node.analysis.identity import identify
from node.dicom.header import read_header
from node.dicom.kinds import kinds_of
from node.dicom.purpose import why_not_a_mammogram
from node.dicom.spacing import spacing_of
from node.records import ImageKind
from node.settings.model import Settings
from node.workers.options import analysis_options
from tests.support.dicom_files import tiny_view, to_bytes
from tests.support.exams import another, as_cr, as_one_frame_object, as_synthesized, as_volume, with_modifiers

VIEW = tiny_view()
DX, CAPTURE = uid.DigitalXRayImageStorageForPresentation, uid.SecondaryCaptureImageStorage
UNNAMED = dict.fromkeys(
    ("Modality", "BodyPartExamined", "AnatomicRegionSequence", "ViewPosition", "ViewCodeSequence")
) | dict.fromkeys(("SeriesDescription", "ImageLaterality", "ImagerPixelSpacing"))


def headers_of(image):
    """As it is read from a file, and as it is kept for reports."""
    header = read_header(io.BytesIO(to_bytes(image, uid.ImplicitVRLittleEndian)))
    return header, read_header(io.BytesIO(identify(header).header))


@pytest.mark.parametrize(
    ("image", "kinds"),
    [
        (another(VIEW, EstimatedRadiographicMagnificationFactor=1.073), "plain"),
        (another(VIEW, SeriesDescription="L CC-View", PaddleDescription="24x29 IMAGING"), "plain"),
        (another(VIEW, SeriesDescription="L MLO Tomosynthesis Combo"), "plain"),
        (as_synthesized(VIEW), "synthesized"),
        (as_one_frame_object(VIEW), "synthesized"),
        (another(as_one_frame_object(VIEW), ImageType=["DERIVED", "PRIMARY"]), "synthesized"),
        (another(VIEW, SeriesDescription="L_MLO_C-View"), "synthesized"),
        (another(VIEW, ImageType=["DERIVED", "PRIMARY", "INSIGHT_2D"]), "synthesized"),
        (another(VIEW, DistanceSourceToDetector=650, DistanceSourceToPatient=361), "magnified"),
        (with_modifiers(VIEW, "M", "S"), "magnified spot"),
        (another(VIEW, PaddleDescription="7.5cm Spot"), "spot"),
        (as_synthesized(with_modifiers(VIEW, "ID")), "synthesized implant"),
        (another(as_cr(VIEW), BreastImplantPresent="YES"), "implant cr"),
        (another(as_cr(VIEW), BodyPartExamined=None), "cr"),
        (another(VIEW, SOPClassUID=DX, Modality="DX", BodyPartExamined=None), "dx"),
        (another(VIEW, SOPClassUID=DX, **UNNAMED), "dx"),
        (another(VIEW, SOPClassUID=uid.DigitalXRayImageStorageForProcessing), "dx for-processing"),
        (another(VIEW, SOPClassUID=CAPTURE), "secondary-capture"),
    ],
)
def test_kinds(image, kinds):
    for header in headers_of(image):
        assert (why_not_a_mammogram(header), " ".join(kinds_of(header))) == (None, kinds)


@pytest.mark.parametrize(
    ("image", "name"),
    [
        (as_volume(VIEW), "Tomosynthesis"),
        (another(as_volume(VIEW), NumberOfFrames=1), "Tomosynthesis"),
        (another(as_one_frame_object(VIEW), NumberOfFrames=9), "Tomosynthesis"),
        (another(VIEW, ImageType=["DERIVED", "PRIMARY", "TOMOSYNTHESIS"], SliceLocation=9), "Tomosynthesis"),
        (
            another(VIEW, SOPClassUID=CAPTURE, SeriesDescription="L MLO Tomosynthesis Projection"),
            "Tomosynthesis",
        ),
        (another(VIEW, SOPClassUID=uid.XRayRadiationDoseSRStorage), "X-Ray Radiation Dose SR"),
        (another(VIEW, SOPClassUID=uid.UltrasoundImageStorage), "Ultrasound Image"),
        (another(VIEW, SOPClassUID="1.2.3"), "a private or unknown kind of object"),
        (another(as_cr(VIEW), BodyPartExamined="KNEE"), "the body part KNEE"),
        (another(VIEW, SOPClassUID=DX, **UNNAMED | {"Modality": "DX"}), "no breast, by its header"),
        (another(VIEW, SOPClassUID=CAPTURE, **UNNAMED | {"Modality": "MG"}), "no side, view or spacing"),
    ],
)
def test_what_is_no_mammogram_is_named(image, name):
    assert all(why_not_a_mammogram(header).endswith(name) for header in headers_of(image))


def test_a_one_frame_object_has_its_side_and_its_spacing_in_the_frame():
    header, _ = headers_of(as_one_frame_object(VIEW))
    assert (identify(header).side, identify(header).view) == ("L", "MLO")
    assert spacing_of(header).mm == (0.2, 0.2)  # in the breast already, whatever the factor


@pytest.mark.parametrize(
    ("analysis", "sender", "unwanted"),
    [
        ({}, {}, "for-processing secondary-capture"),
        ({}, {"for_processing": True, "other_classes": True}, ""),
        ({}, {"for_processing": False, "other_classes": False}, "cr dx for-processing secondary-capture"),
        ({"image_kinds": list(ImageKind)[2:]}, {}, "plain synthesized"),
        ({"image_kinds": "Plain"}, {"image_kinds": list(ImageKind)[1:]}, "plain"),
    ],
)
def test_what_the_settings_ask_for(analysis, sender, unwanted):
    settings = Settings(analysis=analysis, senders={"ae_title": "UNIT", "address": "127.0.0.1", **sender})
    options = analysis_options(settings, sender="UNIT")
    assert [kind for kind in ImageKind if not options.wants(kind)] == unwanted.split()
