"""Whatever the header holds, results go out under the same patient and study."""

import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from node.analysis.identity import identify
from node.analysis.mammogram import read_dicom
from node.analysis.outcome import Outcome, ReportedImage
from node.analysis.results.choice import reported_images
from node.analysis.results.image import write_image_results
from node.analysis.results.study import write_report
from node.dicom.encoding import attributes_of, encode_file
from node.dicom.header import read_header
from node.dicom.pixels import DicomFile
from node.errors import NodeError
from node.records import STUDY_KINDS, AnalysisOptions, ResultKind, Status
from tests.support.dicom_files import tiny_view
from tests.support.findings import findings_at
from tests.support.readback import read
from tests.support.validators import dsrdump_errors, iod_errors

ATTRIBUTES = attributes_of(tiny_view())


def all_results(data):
    """Of one file, with made-up findings if it can be read."""
    file = DicomFile.parse(data)
    try:
        mammogram = read_dicom(file, AnalysisOptions(for_processing=True, other_classes=True)).mammogram
    except NodeError as error:
        outcome, results = Outcome(status=Status.FAILED, reason=str(error)), ()
    else:
        findings = findings_at([(30, 40), (35, 45), (30, 50)], mammogram)
        outcome = Outcome(status=Status.ANALYZED, findings=findings, spacing_mm=mammogram.spacing_mm)
        results = write_image_results(ResultKind, file.header, mammogram, outcome)
    identity = identify(file.header)
    image = ReportedImage(header=identity.header, outcome=outcome)
    assert bool(reported_images([image])) == identity.is_mammogram
    return [*results, *(write_report(kind, [image]) for kind in STUDY_KINDS)]


NAMES = {
    "ISO_IR 100": ("Buc^Jérôme", "latin_1"),
    "ISO_IR 101": ("Wałęsa^Żaneta", "iso8859_2"),
    "ISO_IR 109": ("Ħabib^Ġużeppa", "iso8859_3"),
    "ISO_IR 110": ("Bērziņa^Ilze", "iso8859_4"),
    "ISO_IR 144": ("Люксембург^Роза", "iso8859_5"),
    "ISO_IR 127": ("قباني^لنزار", "iso8859_6"),
    "ISO_IR 126": ("Διονυσία^Ελένη", "iso8859_7"),
    "ISO_IR 138": ("שרון^דבורה", "iso8859_8"),
    "ISO_IR 148": ("Çavuşoğlu^Ayşe", "iso8859_9"),
    "ISO_IR 166": ("นามสกุล^ชื่อ", "tis_620"),
    "ISO_IR 13": ("ﾔﾏﾀﾞ^ﾊﾅｺ", "shift_jis"),
    "ISO_IR 192": ("Wang^Xiao=王^小東", "utf_8"),
    "GB18030": ("Wang^Xiao=王^小东", "gb18030"),
    "GBK": ("乗^倉", "gbk"),  # the second byte of the first character is a backslash
    "\\ISO 2022 IR 87": ("Yamada^Hanako=山田^花子=やまだ^はなこ", "iso2022_jp"),
    "\\ISO 2022 IR 87\\ISO 2022 IR 159": ("Mori^Ogai=森^鷗外", "iso2022_jp_2"),
}
ENCODED = {charset: (name, name.encode(codec)) for charset, (name, codec) in NAMES.items()} | {
    "ISO_IR 203": ("Lecœur^Zoé", "Lecœur^Zoé".encode("iso8859_15")),
    "\\ISO 2022 IR 149": ("Hong=홍^길동", b"Hong=\x1b$)C\xc8\xab^\x1b$)C\xb1\xe6\xb5\xbf"),
    "\\ISO 2022 IR 58": ("Zhang=张^小东", b"Zhang=\x1b$)A\xd5\xc5^\x1b$)A\xd0\xa1\xb6\xab"),
    "ISO 2022 IR 13\\ISO 2022 IR 87": ("ﾔﾏﾀﾞ=山田", b"\xd4\xcf\xc0\xde=\x1b$B;3ED\x1b(J"),
    "": ("Müller", "Müller".encode("latin_1")),  # Latin 1 that does not say so
}


@pytest.mark.parametrize("charset", ENCODED)
def test_names_come_back_byte_for_byte(charset):
    name, encoded = ENCODED[charset]
    values = {"SpecificCharacterSet": charset.encode(), "PatientName": encoded, "PatientID": encoded}
    data = encode_file(ATTRIBUTES | values)
    identity = identify(read_header(io.BytesIO(data)))
    assert identity.patient_name == identity.patient_id == name
    results = all_results(data)
    assert len(results) == len(ResultKind)
    for result in map(read, results):
        assert {result.get_item(keyword).value.rstrip(b" ") for keyword in ("PatientName", "PatientID")} == {
            encoded
        }
        assert result.get("SpecificCharacterSet", "") == (charset.split("\\") if "\\" in charset else charset)


@pytest.mark.parametrize(
    "values",
    [
        dict.fromkeys(
            [
                "StudyID",
                "AccessionNumber",
                "PatientSex",
                "PatientBirthDate",
                "StudyTime",
                "ReferringPhysicianName",
            ]
        ),
        {
            "PatientSex": b"U",
            "PatientBirthDate": b"00000000",
            "StudyTime": b"10:10:10",
            "ContentTime": b"10:10:10",
        },
    ],
    ids=["absent", "invalid"],
)
def test_odd_values_go_out_empty(values):
    attributes = {key: value for key, value in (ATTRIBUTES | values).items() if value is not None}
    for result in all_results(encode_file(attributes | {"FrameOfReferenceUID": "1.2.3"})):
        dataset = read(result)
        assert all(dataset[keyword].is_empty for keyword in values.keys() - {"ContentTime"})
        assert (dataset.PatientID, dataset.StudyInstanceUID) == (
            ATTRIBUTES["PatientID"],
            ATTRIBUTES["StudyInstanceUID"],
        )
        assert iod_errors(result.data) == []


@pytest.mark.parametrize(
    "absent",
    [
        "ImageLaterality ViewCodeSequence ViewPosition PatientOrientation",
        "Rows Columns SeriesInstanceUID",
        "StudyInstanceUID",
    ],
)
def test_results_are_valid_without(absent):
    for result in all_results(
        encode_file({key: value for key, value in ATTRIBUTES.items() if key not in absent.split()})
    ):
        assert iod_errors(result.data) == []
        assert result.kind not in STUDY_KINDS or dsrdump_errors(result.data) == []


KEYWORDS = [
    *(keyword for keyword in ATTRIBUTES if keyword != "PixelData"),
    *("SpecificCharacterSet", "PixelSpacing", "EstimatedRadiographicMagnificationFactor", "NumberOfFrames"),
    *("PixelPaddingValue", "PixelPaddingRangeLimit", "VOILUTSequence", "SourceImageSequence", "Laterality"),
]
VALUES = st.binary(max_size=24) | st.sampled_from(
    [
        b"",
        b"\\",
        b"0",
        b"-1",
        b"1e308",
        b"1e-320",
        b"nan",
        b"\x00\x00",
        b"\x01\x00",
        b"\xff\xff",
        b"x" * 4000,
        b"ISO_IR 192",
        b"FOR PROCESSING",
        b"MONOCHROME1",
        b"\xfe\xff\x00\xe0\xff\xff\xff\xff",
        b"\xfe\xff\x00\xe0\x00\x00\x00\x00",
    ]
)


@pytest.mark.slow
@settings(max_examples=120)
@given(st.dictionaries(st.sampled_from(KEYWORDS), VALUES, min_size=1, max_size=6))
def test_no_value_stops_the_results(values):
    data = encode_file(ATTRIBUTES | values)
    try:
        source = identify(read_header(io.BytesIO(data)))
    except NodeError:
        return
    for result in all_results(data):
        written = identify(read_header(io.BytesIO(result.data)))
        assert (written.patient_id, written.patient_name) == (
            source.patient_id,
            source.patient_name,
        )
        assert not written.is_mammogram
