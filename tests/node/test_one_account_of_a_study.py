"""The reports, the console and `analyze` tell of the same lesions, in the same words."""

import html
import json
import subprocess

import pytest

from node.cli.demo.phantom import SMALL_SPACING_MM, generate_view, planted_specks
from node.records import ResultKind
from node.web.accounts.roles import Role
from pipeline.records import Mammogram
from tests.support.close_ups import close_up
from tests.support.console import add_accounts, client_for, sign_in
from tests.support.exams import as_close_up, as_synthesized
from tests.support.needs import MAMMONODE
from tests.support.node import Node
from tests.support.peers import Pacs


def combined_exam():
    """One lesion on five images: both views in both forms, and a magnified one."""
    cc, mlo = generate_view("L", "CC"), generate_view("L", "MLO")
    whole = Mammogram(pixels=cc.pixel_array, spacing_mm=(SMALL_SPACING_MM,) * 2)
    magnified = close_up(whole, planted_specks("L", "CC")[0].center, field_mm=60, factor=1.8)
    return [cc, mlo, as_synthesized(cc), as_synthesized(mlo), as_close_up(cc, magnified)]


def analyze(folder, images):
    folder.mkdir()
    for number, image in enumerate(images):
        image.save_as(folder / f"{number}.dcm", enforce_file_format=True)
    run = subprocess.run([*MAMMONODE, "analyze", folder, "--json"], capture_output=True, check=True)
    return [json.loads(line) for line in run.stdout.splitlines()]


@pytest.mark.slow
def test_a_combined_exam_has_one_lesion_everywhere(tmp_path):
    images = combined_exam()
    with (
        Pacs() as pacs,
        Node(tmp_path / "node", web={"enabled": True}, destinations=[pacs.destination()]) as node,
    ):
        api = client_for(node.settings, add_accounts(node.database)[Role.READER])
        node.send(*reversed(images))
        node.wait_until_idle(300)
        (listed,) = api.get("/api/studies").json()["studies"]
        study = api.get(f"/api/studies/{listed['id']}").json()
        shown = [api.get(f"/api/images/{image['id']}").json() for image in study["images"]]
        page = sign_in(client_for(node.settings), "reader").get(f"/studies/{listed['id']}").text
        reports = [pacs.results(kind)[-1] for kind in (ResultKind.CAD_SR, ResultKind.MEASUREMENT_SR)]
    files = analyze(tmp_path / "files", images)

    (lesion,) = study["lesions"]
    sentence = lesion["sentence"]
    assert sentence.startswith("Left breast, upper outer quadrant, 2 o'clock, middle third,")
    assert sentence.endswith("seen in both views.") and len(lesion["marks"]) == len(images)
    assert sentence in html.unescape(page)
    told = [(mark["lesion"], mark["sentence"]) for image in shown for mark in image["marks"]]
    assert told == [(1, sentence)] * len(images)
    for report in reports:
        assert any(sentence in each.value for each in report.iterall() if each.keyword == "TextValue")
        assert ": 1 cluster" in report.SeriesDescription

    marks = [cluster for file in files for cluster in file["clusters"] if cluster["marked"]]
    location = {key: lesion["location"][key] for key in ("quadrant", "clock", "depth", "from_nipple_mm")}
    assert [(mark["lesion"], mark["location"]) for mark in marks] == [(1, location)] * len(images)
    assert [file["nipple"] is None for file in files] == [False] * 4 + [True]
    assert listed["score"] == pytest.approx(max(mark["score"] for mark in marks), abs=1e-3)
