"""An auditor's work in Chromium, on SQLite, and on Postgres behind a proxy."""

import csv

import pytest
from playwright.sync_api import expect

from tests.support.browser import search_for
from tests.support.console import submit
from tests.support.studies import one_view

pytestmark = pytest.mark.slow


def exported(page):
    with page.expect_download() as download:
        page.get_by_role("link", name="Export CSV").click()
    return list(csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines()))


def test_the_log_of_a_study_has_everybody_who_came_near_it(each_console, signed_in):
    console = each_console
    number, (image_id,) = console.receive(image := one_view())
    reader, program = console.user("reader"), console.program("reader")
    reader.get(submit(reader, "/search", to="/studies", q=image.AccessionNumber).headers["location"])
    analysis = program.get(f"/api/images/{image_id}").json()["analysis_id"]
    decision = {"verdict": "accepted", "mark": 1, "analysis_id": analysis}
    assert program.post(f"/api/images/{image_id}/decisions", json=decision).is_success
    assert program.get("/api/labels").is_success and console.program("auditor").get("/api/images").is_success
    assert submit(reader, f"/studies/{number}/reanalyze").status_code == 403

    page = signed_in("auditor", f"/studies/{number}")
    expect(page.get_by_role("button", name="Accept")).to_have_count(0)
    page.get_by_role("button", name="Run again and compare").click()
    expect(page.get_by_role("status").first).to_contain_text("the result is identical")
    (stored,) = console.node.rows("SELECT file_key FROM images WHERE id = :id", id=image_id)
    file = console.node.settings.data_dir / stored.file_key
    file.rename(aside := file.with_suffix(".aside"))
    assert console.program("auditor").post(f"/api/images/{image_id}/rerun").status_code == 409
    aside.rename(file)

    page.goto("/studies")
    search_for(page, q=image.AccessionNumber)
    assert [row["sop_instance_uid"] for row in exported(page)] == [image.SOPInstanceUID]
    page.goto("/audit")
    search_for(page, q=image.AccessionNumber.lower())
    assert {(row["actor"], row["action"]) for row in exported(page)} >= {
        ("user:reader", "records.searched"),
        ("user:reader", "access.refused"),
        ("token:reader", "labels.exported"),
        ("token:auditor", "records.exported"),
        ("token:auditor", "image.rerun_failed"),
        ("user:auditor", "study.viewed"),
    }
    search_for(page, actor="Reader")
    assert set(page.locator(".log td:nth-child(3)").all_inner_texts()) == {"user:reader", "token:reader"}
    for fields, answer in (({"actor": "nobody"}, "No event matches"), ({"q": "XQ0"}, "No study matches")):
        search_for(page, **fields)
        expect(page.get_by_text(answer)).to_be_visible()

    page.get_by_role("link", name="Reconcile").click()
    expect(page.get_by_text("The counts add up")).to_be_visible()
    page.get_by_role("link", name="Verify").click()
    page.get_by_label("A head that you kept").fill(" ")
    page.get_by_role("button", name="Verify").click()
    expect(page.get_by_text("No kept head was given")).to_be_visible()
    expect(page.get_by_text("the kept head among them")).to_have_count(0)
    page.get_by_label("A head that you kept").fill(page.locator("#head").input_value())
    page.get_by_role("button", name="Verify").click()
    expect(page.get_by_text("the kept head among them")).to_be_visible()
    page.goto("/audit?actor=auditor")
    expect(page.get_by_text("Verified the log")).to_have_count(2)
