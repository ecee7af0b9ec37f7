import subprocess
from io import BytesIO

import pytest
from pydicom import dcmread

from node.analysis.image import analyze_dicom
from node.cli.demo.phantom import generate_view
from node.dicom.deflate import deflated, inflated
from node.records import AnalysisOptions, ResultKind
from tests.support.dicom_files import to_bytes
from tests.support.needs import need_program


@pytest.mark.slow
def test_a_full_size_mask_is_stored_small_as_dicom_and_comes_back_byte_for_byte(tmp_path):
    image = to_bytes(generate_view(shape=(4096, 3328), spacing_mm=0.07))
    (seg,) = analyze_dicom(image, AnalysisOptions(kinds=frozenset({ResultKind.SEG}))).results
    (tmp_path / "seg.dcm").write_bytes(stored := deflated(seg.data))
    print(f"{len(seg.data)} bytes are stored as {len(stored)}")
    assert len(stored) < 50_000 < 3_000_000 < len(seg.data)
    assert inflated(stored) == seg.data == inflated(seg.data)
    assert dcmread(BytesIO(stored)) == dcmread(BytesIO(seg.data))
    dump = subprocess.run([need_program("dcmdump"), tmp_path / "seg.dcm"], capture_output=True, check=True)
    assert b"SegmentSequence" in dump.stdout and not dump.stderr
