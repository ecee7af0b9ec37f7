import pytest

from node.batch.analyze.inputs import find_inputs
from node.batch.analyze.records import Task
from node.batch.analyze.run import run_in_workers
from node.records import AnalysisOptions
from tests.support.crashing import crash_or_hang
from tests.support.dicom_files import tiny_view, to_bytes


@pytest.mark.slow
def test_a_crash_or_a_hang_fails_that_file_alone(tmp_path):
    paths = [tmp_path / name for name in ("hang", "crash", "a", "b")]
    for path in paths:
        path.write_bytes(to_bytes(tiny_view()))
    results = list(
        run_in_workers(find_inputs(paths, None), Task(options=AnalysisOptions()), 2, 15, crash_or_hang)
    )
    assert [result.outcome.status for result in results] == ["failed", "failed", "skipped", "skipped"]
    assert "over 15 s" in results[0].outcome.reason and "died" in results[1].outcome.reason
    assert results[0].identity.is_mammogram  # so its study's report shows that it failed


def test_a_folder_that_links_to_itself_is_read_once(tmp_path):
    (tmp_path / "a.dcm").touch()
    (tmp_path / "again").symlink_to(tmp_path)
    assert [each.path.name for each in find_inputs([tmp_path, tmp_path / "a.dcm"], None)] == ["a.dcm"]


@pytest.mark.parametrize(
    ("paths", "names"),
    [
        (["in"], ["a/x", "b/c/x"]),
        (["in/a", "in/b"], ["a/x", "b/c/x"]),
        (["in/b/c/x.dcm"], ["x"]),
        (["in/a/x.dcm", "in/a/../b/c"], ["a/x", "b/c/x"]),
    ],
)
def test_outputs_keep_the_folders_below_what_the_inputs_share(tmp_path, paths, names):
    for file in (tmp_path / "in/a/x.dcm", tmp_path / "in/b/c/x.dcm"):
        file.parent.mkdir(parents=True)
        file.touch()
    assert [each.name for each in find_inputs([tmp_path / path for path in paths], None)] == names
