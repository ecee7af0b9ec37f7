import io
import struct
import subprocess
import sys

import imagecodecs
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from pydicom import uid

from node.dicom.codecs import DECODERS
from node.dicom.header import UnreadableError
from node.dicom.pixels import DicomFile
from node.dicom.syntaxes import LOSSLESS_SYNTAXES
from tests.support.dicom_files import (
    ENCODERS,
    cells_of,
    changed,
    deflated,
    tiny_view,
    to_bytes,
    with_stream,
    without_meta,
)
from tests.support.needs import need_program

VIEW = tiny_view()
PIXELS = cells_of(VIEW)
EIGHT_BITS = changed(
    VIEW, (PIXELS[:130, :112] >> 4).astype(np.uint8), BitsAllocated=8, BitsStored=8, HighBit=7
)
by_syntax = pytest.mark.parametrize("syntax", LOSSLESS_SYNTAXES, ids=lambda syntax: syntax.keyword)


def decoded(data):
    return DicomFile.parse(data).frames[0]


def refusal(data):
    with pytest.raises(UnreadableError) as raised:
        decoded(data)
    return str(raised.value)


@by_syntax
def test_every_lossless_syntax_gives_the_same_pixels_and_hash(syntax):
    file = DicomFile.parse(to_bytes(VIEW, syntax))
    assert np.array_equal(file.frames[0], PIXELS)
    assert file.pixel_sha256 == DicomFile.parse(to_bytes(VIEW)).pixel_sha256


@by_syntax
def test_eight_bits(syntax):
    data = to_bytes(EIGHT_BITS, syntax)
    assert np.array_equal(decoded(data), cells_of(EIGHT_BITS))


@pytest.mark.parametrize(
    "command",
    [
        "dcmcjpeg +e1",
        "dcmcjpeg +el +sv 7 +fs 1",
        "dcmcjpls",
        "dcmcrle",
        "dcmconv +td",
        "dcmconv +tb",
        "dcmconv +ti -e",
        "dcmconv -F +ti",
    ],
)
def test_what_dcmtk_encodes(command, tmp_path):
    (tmp_path / "in").write_bytes(to_bytes(VIEW))
    program, *options = command.split()
    subprocess.run([need_program(program), *options, tmp_path / "in", tmp_path / "out"], check=True)
    assert np.array_equal(decoded((tmp_path / "out").read_bytes()), PIXELS)


def test_eight_bits_in_big_endian_words(tmp_path):
    (tmp_path / "in").write_bytes(to_bytes(EIGHT_BITS, uid.ImplicitVRLittleEndian))
    subprocess.run([need_program("dcmconv"), "+tb", tmp_path / "in", tmp_path / "out"], check=True)
    assert np.array_equal(decoded((tmp_path / "out").read_bytes()), cells_of(EIGHT_BITS))


@pytest.mark.parametrize(("implicit_vr", "little_endian"), [(True, True), (False, True), (False, False)])
def test_a_bare_dataset(implicit_vr, little_endian):
    assert np.array_equal(
        decoded(without_meta(VIEW, implicit_vr=implicit_vr, little_endian=little_endian)), PIXELS
    )


def test_a_file_without_its_preamble():
    assert np.array_equal(decoded(to_bytes(VIEW, uid.JPEGLSLossless)[132:]), PIXELS)


@pytest.mark.parametrize("buffer", [bytes, bytearray, memoryview])
def test_plain_pixels_are_not_copied(buffer):
    data = buffer(to_bytes(VIEW))
    assert np.shares_memory(decoded(data), np.frombuffer(data, np.uint8))


def test_the_hash_tells_one_pixel_apart():
    other = PIXELS.copy()
    other[5, 5] += 1
    assert len({DicomFile.parse(to_bytes(each)).pixel_sha256 for each in (VIEW, changed(VIEW, other))}) == 2


def test_undecoded_pixels_have_a_hash_and_absent_ones_have_none():
    lossy = [with_stream(VIEW, uid.JPEGBaseline8Bit, stream) for stream in (b"ab", b"cd")]
    assert len({DicomFile.parse(to_bytes(each)).pixel_sha256 for each in lossy} - {None}) == 2
    assert DicomFile.parse(to_bytes(changed(VIEW, PixelData=None))).pixel_sha256 is None


def test_bits_beyond_the_stored_ones_are_dropped():
    assert np.array_equal(decoded(to_bytes(changed(VIEW, PIXELS | 0x8000))), PIXELS)
    assert np.array_equal(decoded(to_bytes(changed(VIEW, PIXELS << 4, HighBit=15))), PIXELS)


@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.JPEGLosslessSV1, uid.JPEG2000Lossless])
def test_signed_values(syntax):
    signed = PIXELS.astype(np.int16) - 2000
    dataset = changed(VIEW, signed.view(np.uint16) & 0xFFF, PixelRepresentation=1)
    assert np.array_equal(decoded(to_bytes(dataset, syntax)), signed)


@by_syntax
@settings(max_examples=40)
@given(share=st.floats(0, 1, exclude_max=True))
def test_a_file_cut_anywhere_is_refused(syntax, share):
    data = to_bytes(VIEW, syntax)
    # A deflated stream and a compressed element both end in 8 bytes that hold no pixel.
    last = len(data) - (8 if syntax in DECODERS or syntax.is_deflated else 0)
    for length in (int(share * last), int(share * 1200), last - 1 - int(share * 40)):
        assert refusal(data[:length])


@pytest.mark.parametrize("syntax", ENCODERS, ids=lambda syntax: syntax.keyword)
@pytest.mark.parametrize("ending", [b"", b"\xff\xd9"], ids=["bare", "closed"])
@given(share=st.floats(0.01, 0.99))
def test_a_cut_stream_in_a_whole_file_is_refused(syntax, ending, share):
    stream = bytes(ENCODERS[syntax](PIXELS))
    assert refusal(to_bytes(with_stream(VIEW, syntax, stream[: int(share * len(stream))] + ending)))


@pytest.mark.parametrize("syntax", [*ENCODERS, uid.RLELossless], ids=lambda syntax: syntax.keyword)
def test_faults_around_a_whole_stream_do_no_harm(syntax):
    data = to_bytes(VIEW, syntax)
    start = DicomFile.parse(data).pixels_offset + 12
    table = 8 + struct.unpack_from("<L", data, start + 4)[0]
    faulty = [
        *(data[:-cut] for cut in range(1, 9)),
        data[:-8] + bytes(64),
        data[: start - 4] + struct.pack("<L", len(data) - 8 - start) + data[start:-8],
        data[:start] + data[start + table :],
    ]
    assert all(np.array_equal(decoded(each), PIXELS) for each in faulty)


@pytest.mark.parametrize("syntax", ENCODERS, ids=lambda syntax: syntax.keyword)
def test_a_file_that_ends_between_two_fragments_is_refused(syntax):
    data = to_bytes(with_stream(VIEW, syntax, ENCODERS[syntax](PIXELS), fragments=3))
    assert "cut short" in refusal(data[: data.rindex(b"\xfe\xff\x00\xe0")])


def reversible_at(ratios, **options):
    buffer = io.BytesIO()
    Image.fromarray(PIXELS).save(buffer, "JPEG2000", no_jp2=True, quality_layers=ratios, **options)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("syntax", "stream", "is_lossy"),
    [
        (uid.JPEG2000, ENCODERS[uid.JPEG2000Lossless](PIXELS), False),
        (uid.JPEG2000, reversible_at([20, 5, 0], num_resolutions=3), False),
        (uid.HTJ2K, ENCODERS[uid.HTJ2KLossless](PIXELS), False),
        (uid.JPEGLSNearLossless, imagecodecs.jpegls_encode(PIXELS), False),
        (uid.JPEGExtended12Bit, ENCODERS[uid.JPEGLosslessSV1](PIXELS), False),
        (uid.JPEG2000, reversible_at([6]), True),
        (uid.JPEG2000, imagecodecs.jpeg2k_encode(PIXELS, level=40, reversible=False), True),
        (uid.JPEGLSNearLossless, imagecodecs.jpegls_encode(PIXELS, level=1), True),
        (uid.JPEGExtended12Bit, imagecodecs.jpeg8_encode(PIXELS, bitspersample=12), True),
    ],
    ids=lambda value: getattr(value, "keyword", ""),
)
def test_in_a_syntax_that_may_be_lossy_the_stream_decides(syntax, stream, is_lossy):
    file = DicomFile.parse(to_bytes(with_stream(VIEW, syntax, stream)))
    assert file.is_lossy == is_lossy and (is_lossy or np.array_equal(file.frames[0], PIXELS))
    flagged = with_stream(changed(VIEW, LossyImageCompression="01"), syntax, stream)
    assert DicomFile.parse(to_bytes(flagged)).is_lossy


def test_cut_rle_is_refused():
    data = to_bytes(VIEW, uid.RLELossless)
    stream = data[data.index(struct.pack("<2L", 2, 64)) : -2000]
    assert refusal(to_bytes(with_stream(VIEW, uid.RLELossless, stream)))


def test_a_wrong_size_is_refused_rather_than_sheared():
    assert "longer" in refusal(to_bytes(changed(VIEW, Columns=112)))
    assert "cut short" in refusal(to_bytes(changed(VIEW, Columns=114)))


@pytest.mark.parametrize(
    ("syntax", "stream"),
    [
        (uid.JPEGLSLossless, imagecodecs.jpegls_encode(PIXELS, level=3)),
        (uid.JPEG2000Lossless, imagecodecs.jpeg2k_encode(PIXELS, level=40, reversible=False)),
        (uid.JPEGLosslessSV1, imagecodecs.jpeg8_encode(PIXELS, bitspersample=12)),
    ],
    ids=["ls", "2000", "jpeg"],
)
def test_lossy_pixels_under_a_lossless_name_are_refused(syntax, stream):
    assert "loss" in refusal(to_bytes(with_stream(VIEW, syntax, stream)))


@by_syntax
@given(damage=st.lists(st.tuples(st.integers(0, 1400), st.integers(0, 255)), min_size=1, max_size=4))
def test_damage_gives_pixels_or_a_plain_refusal(syntax, damage):
    data = bytearray(to_bytes(VIEW, syntax))
    for offset, value in damage:
        data[offset] = value
    try:
        assert decoded(data).ndim == 2
    except UnreadableError as error:
        assert "Phantom" not in str(error)


def lying_stream(syntax, marker, offset, lie):
    stream = bytearray(ENCODERS[syntax](PIXELS))
    start = stream.index(marker) + offset
    stream[start : start + len(lie)] = lie
    return to_bytes(with_stream(VIEW, syntax, stream))


UNDER_A_CAP = """
import resource, sys, time, psutil
from pathlib import Path
from node.dicom.header import UnreadableError
from node.dicom.pixels import DicomFile
cap = psutil.Process().memory_info().vms + (100 << 20)
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
for path in sys.argv[1:]:
    start = time.process_time()
    try:
        file = DicomFile.parse(Path(path).read_bytes())
        file.pixel_sha256, file.frames
    except UnreadableError as error:
        print(error if time.process_time() - start < 0.5 else "slow")
"""


def test_bombs_are_refused_quickly_in_little_memory(tmp_path):
    header = without_meta(changed(VIEW, PixelData=None), implicit_vr=False)
    huge = struct.pack(">HH", 60000, 60000)
    bombs = [
        ("more than 64,000,000 pixels", to_bytes(changed(VIEW, Rows=65535, Columns=65535), None)),
        ("more than 64,000,000 pixels", to_bytes(changed(VIEW, NumberOfFrames=10**9))),
        ("size that the header states", lying_stream(uid.JPEGLosslessSV1, b"\xff\xc3", 5, huge)),
        ("size that the header states", lying_stream(uid.JPEGLSLossless, b"\xff\xf7", 5, huge)),
        (
            "size that the header states",
            lying_stream(uid.JPEG2000Lossless, b"\xff\x51", 6, struct.pack(">LL", 60000, 60000)),
        ),
        ("tiles", lying_stream(uid.JPEG2000Lossless, b"\xff\x51", 22, struct.pack(">LL", 1, 1))),
        ("longer", deflated(header + struct.pack("<HH2s2xL", 0x7FE0, 0x10, b"OW", 1 << 30), zeros=1 << 30)),
        (
            "cannot be decoded",
            to_bytes(
                with_stream(
                    VIEW,
                    uid.RLELossless,
                    struct.pack("<16L", 2, 64, 4_000_064, *[0] * 13) + b"\x81\0" * 2_000_001,
                )
            ),
        ),
        (
            "damaged",
            header
            + struct.pack("<HH2s2xLHHL", 0x5200, 0x9229, b"SQ", 0xFFFFFFFF, 0xFFFE, 0xE000, 0xFFFFFFFF)
            + struct.pack("<HH2s2xL", 0x42, 0x11, b"OB", 0xF0000000),
        ),
    ]
    paths = [tmp_path / str(number) for number in range(len(bombs))]
    for path, (_, data) in zip(paths, bombs, strict=True):
        path.write_bytes(data)
    done = subprocess.run(
        [sys.executable, "-c", UNDER_A_CAP, *paths], capture_output=True, text=True, check=False
    )
    assert done.stderr == ""
    for (expected, _), reason in zip(bombs, done.stdout.splitlines(), strict=True):
        assert expected in reason
