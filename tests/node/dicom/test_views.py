import io

import pytest

from node.analysis.identity import identify
from node.dicom.header import read_header
from node.dicom.views import modifiers_of, side_of, view_of
from tests.support.dicom_files import code, tiny_view

pytestmark = pytest.mark.filterwarnings("ignore:Invalid value for VR CS")
BARE = dict.fromkeys(("ImageLaterality", "ViewPosition", "ViewCodeSequence", "SeriesDescription"))


def read(**values):
    """The same from the header that is kept for reports."""
    image = tiny_view(**BARE | values)
    headers = image, read_header(io.BytesIO(identify(image).header))
    (found,) = {
        " ".join([side_of(each) or "-", view_of(each) or "-", *modifiers_of(each)]) for each in headers
    }
    return found


@pytest.mark.parametrize(
    "keyword", ["ViewPosition", "SeriesDescription", "ProtocolName", "AcquisitionDeviceProcessingDescription"]
)
@pytest.mark.parametrize(
    ("written", "expected"),
    [
        *((each, "L MLO") for each in ("LEFT MLO", "LMLO", "l-mlo", "L_MLO", "MLO LT", "Left breast MLO")),
        ("RCC", "R CC"),
        ("R XCCL", "R XCCL"),
        ("LML", "L ML"),
        ("RLM", "R LM"),
        ("LLMO", "L LMO"),
        ("LM", "- LM"),
        ("LMO", "- LMO"),
        ("RCCID", "R CC ID"),
        ("LMCC", "L CC M"),
        ("RSMLO", "R MLO S"),
        ("R CC SPOT", "R CC S"),
        ("RCC LCC", "- -"),
        ("L R CC", "- CC"),
        ("LEFT", "- -"),
        ("RL", "- -"),
        ("ACCESS", "- -"),
    ],
)
def test_a_side_and_a_view_in_text(keyword, written, expected):
    assert read(**{keyword: written}) == expected


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ({"ImageLaterality": "LEFT", "PatientOrientation": "MLO"}, "L MLO"),
        ({"ImageType": ["DERIVED", "PRIMARY", "RIGHT"]}, "R -"),
        ({"ViewCodeSequence": [code("7", "99LOCAL", CodeMeaning="Right medio-lateral oblique")]}, "R MLO"),
        ({"ImageLaterality": "R", "ViewPosition": "LEFT MLO"}, "- MLO"),
        ({"ImageLaterality": "R", "ViewPosition": "CC", "SeriesDescription": "L MLO"}, "R CC"),
        ({"SeriesDescription": "L MLO", "ProtocolName": "R CC"}, "- -"),
        ({"ViewPosition": "CC", "SeriesDescription": "L MLO MAG"}, "- CC"),
    ],
)
def test_attributes_outrank_descriptions_and_nothing_is_guessed(values, expected):
    assert read(**values) == expected
