import io
import subprocess
import sys

import pytest
from pydicom import uid

from node.analysis.exam import part_in
from node.analysis.identity import identify
from node.dicom.header import read_header
from tests.support.dicom_files import changed, code, tiny_view, to_bytes

VIEW = tiny_view()


def identity(syntax=None, **values):
    return identify(read_header(io.BytesIO(to_bytes(changed(VIEW, **values), syntax))))


@pytest.mark.parametrize(
    "syntax", [uid.ImplicitVRLittleEndian, uid.ExplicitVRBigEndian, uid.DeflatedExplicitVRLittleEndian]
)
def test_the_syntax_makes_no_difference(syntax):
    found = identity(syntax)
    assert found == identity() == identify(VIEW)
    assert (found.side, found.view, found.patient_id, found.unit) == ("L", "MLO", "PHANTOM-0", "PHANTOM")
    assert found.is_mammogram and len(found.header) < 2000


@pytest.mark.parametrize(
    ("values", "side", "view"),
    [
        ({"ViewCodeSequence": [code("R-10242", "SNM3")]}, "L", "CC"),
        ({"ViewCodeSequence": [code("R-10242", "SRT")]}, "L", "CC"),
        ({"ViewCodeSequence": [code("399192008")]}, "L", "XCCL"),
        ({"ViewCodeSequence": [code("7", "99LOCAL")], "ViewPosition": "cc "}, "L", "CC"),
        ({"ViewCodeSequence": None, "ViewPosition": None, "SeriesDescription": None}, "L", ""),
        ({"ImageLaterality": None, "Laterality": "R"}, "R", "MLO"),
        ({"Laterality": "R"}, "", "MLO"),
        ({"ImageLaterality": "U"}, "", "MLO"),
    ],
)
def test_side_and_view(values, side, view):
    assert (identity(**values).side, identity(**values).view) == (side, view)


@pytest.mark.parametrize(
    "values",
    [
        {"SOPClassUID": uid.DigitalMammographyXRayImageStorageForProcessing},
        {"ViewCodeSequence": [code("399368009", ViewModifierCodeSequence=[code("399209000")])]},
        {"PaddleDescription": "SPOT"},
        {"ViewCodeSequence": [code("399260004")]},
    ],
)
def test_only_plain_presentation_views_complete_a_study(values):
    place = part_in(identity(**values).header).place
    assert identity(**values).is_mammogram and (place is None or place.is_displaced)
    assert part_in(identity().header).place


def test_the_receiver_loads_no_image_library():
    script = (
        "import sys, node.analysis.identity; print({'cv2', 'highdicom', 'onnxruntime'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
