import pytest

from node.dicom.encoding import encode_file
from node.dicom.pixels import DicomFile
from node.dicom.spacing import spacing_of

IMAGER = {"ImagerPixelSpacing": b"0.1\\0.1"}
FACTOR = {"EstimatedRadiographicMagnificationFactor": b"1.25"}
DISTANCES = {"DistanceSourceToDetector": b"660", "DistanceSourceToPatient": b"600"}


def spacing(values):
    return spacing_of(DicomFile.parse(encode_file({"SOPInstanceUID": "1.2", **values})).header)


@pytest.mark.parametrize(
    ("values", "mm", "source"),
    [
        (IMAGER, (0.1, 0.1), "ImagerPixelSpacing"),
        (IMAGER | FACTOR | DISTANCES, (0.08, 0.08), "magnification of 1.25"),
        (IMAGER | DISTANCES, (0.1 / 1.1,) * 2, "magnification of 1.1"),
        (IMAGER | {"EstimatedRadiographicMagnificationFactor": b"0"}, (0.1, 0.1), "ImagerPixelSpacing"),
        (IMAGER | FACTOR | {"PixelSpacing": b"0.08\\0.08"}, (0.08, 0.08), "calibrated"),  # not divided twice
        (IMAGER | FACTOR | {"PixelSpacing": b"0.1\\0.10001"}, (0.08, 0.08), "magnification"),
        (
            IMAGER | FACTOR | {"PixelSpacing": b"0.1\\0.1", "PixelSpacingCalibrationType": "GEOMETRY"},
            (0.1, 0.1),
            "calibrated",
        ),
        (FACTOR | {"PixelSpacing": b"0.07\\0.09"}, (0.07, 0.09), "calibration unknown"),
        ({"NominalScannedPixelSpacing": b"0.05\\0.05"}, (0.05, 0.05), "NominalScanned"),
        ({"ImagerPixelSpacing": b" 0,07\\7E-2 "}, (0.07, 0.07), "ImagerPixelSpacing"),
        (IMAGER | {"PixelSpacing": b"0\\0"}, (0.1, 0.1), "ImagerPixelSpacing"),
    ],
)
def test_precedence(values, mm, source):
    assert spacing(values).mm == pytest.approx(mm)
    assert source in spacing(values).source


@pytest.mark.parametrize("value", [None, b"nan\\nan", b"-0.1\\0.1", b"abc", b"0.1\\", b"1e999\\1"])
def test_it_is_never_guessed(value):
    assert spacing({"DetectorElementSpacing": b"0.1\\0.1", "PixelSpacing": value}) is None


@pytest.mark.parametrize(
    "written",
    [b"0.1,0.2", b"0.1, 0.2", b"0,1\\0,2", b"0,1,0,2", b"0.1/0.2", b"0.1 0.2", b".1x.2", b"0,1;0,2"],
)
def test_two_sizes_are_read_whatever_parts_them(written):
    header = DicomFile.parse(encode_file({"SOPInstanceUID": "1.2", "ImagerPixelSpacing": written})).header
    assert spacing_of(header).mm == (0.1, 0.2)
