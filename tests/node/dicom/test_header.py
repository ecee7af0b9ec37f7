import io
import struct

import pytest
from pydicom import uid

from node.dicom.encoding import encode, encode_file
from node.dicom.header import (
    MAX_DEPTH,
    MAX_ELEMENTS,
    NotDicomError,
    Uids,
    UnreadableError,
    peek_at_uids,
    read_header,
)
from tests.support.dicom_files import deflated

START = encode_file({"SOPClassUID": uid.SecondaryCaptureImageStorage, "SOPInstanceUID": "1.2.3"})
OPEN_SEQUENCE = struct.pack("<HH2s2xL", 0x0040, 0xA730, b"SQ", 0xFFFFFFFF)
OPEN_ITEM, EMPTY_ITEM = (struct.pack("<HHL", 0xFFFE, 0xE000, length) for length in (0xFFFFFFFF, 0))
CLOSE_ITEM, CLOSE_SEQUENCE = (struct.pack("<HHL", 0xFFFE, element, 0) for element in (0xE00D, 0xE0DD))


def nested(depth, with_lengths):
    if not with_lengths:
        return START + (OPEN_SEQUENCE + OPEN_ITEM) * depth + (CLOSE_ITEM + CLOSE_SEQUENCE) * depth
    content = b""
    for _ in range(depth):
        content = encode({"ContentSequence": struct.pack("<HHL", 0xFFFE, 0xE000, len(content)) + content})
    return START + content


@pytest.mark.parametrize("with_lengths", [False, True])
def test_sequences_may_nest_up_to_the_limit_and_no_deeper(with_lengths):
    assert "ContentSequence" in read_header(io.BytesIO(nested(MAX_DEPTH, with_lengths)))
    for depth in (MAX_DEPTH + 1, 3000):
        with pytest.raises(UnreadableError, match=f"more than {MAX_DEPTH} deep"):
            read_header(io.BytesIO(nested(depth, with_lengths)))


def test_a_flood_of_items_is_refused():
    with pytest.raises(UnreadableError, match="elements"):
        read_header(io.BytesIO(START + encode({"ContentSequence": EMPTY_ITEM * (MAX_ELEMENTS + 1)})))


@pytest.mark.slow
def test_a_flood_of_items_with_no_stated_end_is_refused():
    with pytest.raises(UnreadableError, match="elements"):
        read_header(io.BytesIO(START + OPEN_SEQUENCE + EMPTY_ITEM * 3_000_000))


def test_a_header_that_inflates_without_end_is_refused():
    body = encode({"SOPInstanceUID": "1.2.3", "EncapsulatedDocument": bytes(20 << 20)})
    with pytest.raises(UnreadableError, match="inflates"):
        read_header(io.BytesIO(deflated(body)))


@pytest.mark.parametrize("data", [b"", b"hello", bytes(4000), b"%PDF-1.7" + bytes(500)])
def test_other_files_are_not_dicom(data):
    with pytest.raises(NotDicomError):
        read_header(io.BytesIO(data))


def test_a_peek_gives_a_studys_uid_whole_or_not_at_all():
    uids = Uids(uid.SecondaryCaptureImageStorage, "1.2.3", "1.2.345678")
    data = encode_file({"SOPClassUID": uids[0], "SOPInstanceUID": uids[1], "StudyInstanceUID": uids[2]})
    assert peek_at_uids(data) == uids
    assert {peek_at_uids(data[:end]).study for end in range(len(data))} == {""}
    assert peek_at_uids(data[:-3]) == uids._replace(study="")
    assert peek_at_uids(b"not DICOM") == Uids()
