"""What we write must be valid. What a sender wrote is read, and passed on, as it is."""

import io

import pytest

from node.dicom.encoding import Verbatim, dataset_of, encode, encode_file
from node.dicom.header import read_header


@pytest.mark.parametrize("write", [encode, dataset_of])
@pytest.mark.parametrize(
    ("keyword", "value"),
    [
        ("SeriesDescription", "secret" * 11),
        ("SOPInstanceUID", "1.02.secret"),
        ("Modality", "secret"),
        ("StudyDate", "secret"),
        ("PixelSpacing", ("0.1", "0.12345678901234567")),
        ("Rows", 1 << 16),
    ],
)
def test_an_invalid_value_of_ours_is_refused_and_not_quoted(write, keyword, value):
    with pytest.raises(ValueError, match=f"^The value of {keyword} is not a valid ..$"):
        write({"ContentSequence": [{keyword: value}]})


def test_a_senders_invalid_value_is_passed_on_and_read():
    assert read_header(io.BytesIO(encode_file({"SOPInstanceUID": b"1.02.x"}))).SOPInstanceUID == "1.02.x"
    assert dataset_of({"SOPInstanceUID": Verbatim("1.02.x")}).SOPInstanceUID == "1.02.x"
