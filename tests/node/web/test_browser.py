"""An administrator's and an auditor's work in Chromium."""

import pytest
from playwright.sync_api import expect

from tests.support.dicom_files import to_bytes
from tests.support.studies import one_view

pytestmark = pytest.mark.slow


def test_an_administrator_uploads_finds_what_is_stuck_and_retries(console, signed_in):
    image = one_view()
    console.pacs.answer = lambda event: 0xC000
    page = signed_in("administrator", "/upload")
    page.set_input_files(
        "[type=file]", {"name": "a.dcm", "mimeType": "application/dicom", "buffer": to_bytes(image)}
    )
    page.get_by_role("button", name="Upload").click()
    expect(page.get_by_text("pacs refused 3 results")).to_be_visible()  # without a reload
    expect(page.locator(".pane.marked .canvas")).to_be_visible()
    page.get_by_role("link", name="Overview").click()
    expect(page.get_by_text("Refuses 3 results")).to_be_visible()
    page.keyboard.press("/")
    page.keyboard.type(f"{image.AccessionNumber}\n")
    page.get_by_role("link", name=image.AccessionNumber).click()
    page.get_by_role("button", name="Retry now").click()
    expect(page.get_by_role("status")).to_contain_text("Trying again")
    console.pacs.answer = lambda event: 0
    expect(page.get_by_text("Delivered to pacs: 3 results")).to_be_visible()

    study = page.url
    page.set_viewport_size({"width": 768, "height": 1024})
    for path in (study, "/", "/studies", "/upload", "/audit", "/audit/reconcile", "/accounts", "/reference"):
        page.goto(path)
        assert page.evaluate("document.documentElement.scrollWidth") <= 768, path
    page.goto("/accounts")
    page.get_by_label("New token's name").fill("ROUTER")
    page.get_by_role("button", name="Make token").click()
    assert page.locator("#secret").input_value().startswith("mammonode_")


def test_an_auditor_reproduces_reconciles_and_verifies(console, signed_in):
    number, _ = console.receive(one_view())
    page = signed_in("auditor", f"/studies/{number}")
    expect(page.get_by_role("button", name="Accept")).to_have_count(0)
    page.get_by_role("button", name="Run again and compare").click()
    expect(page.get_by_role("status")).to_contain_text("the result is identical")
    page.get_by_role("link", name="Every event").click()
    with page.expect_download() as download:
        page.get_by_role("link", name="Export CSV").click()
    assert "user:auditor,study.viewed" in download.value.path().read_text()
    page.get_by_role("link", name="Reconcile").click()
    expect(page.get_by_text("The counts add up")).to_be_visible()
    page.get_by_role("link", name="Verify").click()
    page.get_by_role("button", name="Verify").click()
    page.get_by_label("A head that you kept").fill(page.locator("#head").input_value())
    page.get_by_role("button", name="Verify").click()
    expect(page.get_by_text("the kept head among them")).to_be_visible()
