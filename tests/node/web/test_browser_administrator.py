"""An administrator's work in Chromium, on SQLite, and on Postgres behind a proxy."""

import re
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect
from sqlalchemy import text

from tests.support.browser import search_for, sign_in_at
from tests.support.dicom_files import to_bytes
from tests.support.studies import another_view, new_study, one_view

pytestmark = pytest.mark.slow


def choose(page, image):
    page.set_input_files(
        "[type=file]", {"name": "a.dcm", "mimeType": "application/dicom", "buffer": to_bytes(image)}
    )


def copies_of(console, image):
    return len(
        console.node.rows("SELECT 1 FROM images WHERE sop_instance_uid = :uid", uid=image.SOPInstanceUID)
    )


def end_sessions(console):
    with console.node.database.write() as transaction:
        transaction.execute(text("DELETE FROM login_keys WHERE user_name = 'administrator'"))


def test_an_administrator_finds_what_is_stuck_retries_and_sees_a_late_view(each_console, signed_in):
    console, image = each_console, one_view()
    console.pacs.answer = lambda event: 0xC000
    page = signed_in("administrator", "/upload")
    choose(page, image)
    page.get_by_role("button", name="Upload").click()
    expect(page.locator("#notice")).to_have_text("Received 1 file.")
    expect(page.get_by_text("pacs refused 3 results")).to_be_visible()  # without a reload
    expect(page.locator(".pane.marked .canvas")).to_be_visible()
    expect(page.get_by_label("Lesions")).to_contain_text(
        re.compile(r"Lesion 1\. Left breast.* calcifications over")
    )
    page.get_by_role("link", name="Overview").click()
    expect(page.get_by_text("Refuses 3 results")).to_be_visible()
    page.keyboard.press("/")
    page.keyboard.type(f"{image.AccessionNumber}\n")
    page.get_by_role("link", name=image.AccessionNumber).click()
    page.get_by_role("button", name="Retry now").click()
    expect(page.locator("#notice")).to_contain_text("Trying again")
    console.pacs.answer = lambda event: 0
    console.program("administrator").post(f"/api{urlsplit(page.url).path}/retry")  # or the pause is long
    console.node.wait_until_idle()

    page.clock.install()
    page.reload()
    expect(page.get_by_text("Delivered to pacs: 3 results")).to_be_visible()
    with page.expect_download() as download:
        page.get_by_role("row", name="Segmentation").get_by_role("link", name="Download").click()
    assert re.fullmatch(rf"{image.AccessionNumber}_LCC_seg-\d+\.dcm", download.value.suggested_filename)
    console.receive(another_view(image))
    page.clock.fast_forward(11_000)
    expect(page.locator(".pane")).to_have_count(2)


def test_an_upload_that_is_dropped_or_repeated_says_so(each_console, signed_in):
    console, image = each_console, one_view()
    page = signed_in("administrator", "/upload", requests_may_fail=True)
    send_on, upload, notice = (
        page.get_by_label("Send the results on"),
        page.locator("#upload button"),
        page.locator("#notice"),
    )
    send_on.uncheck()
    choose(page, image)
    page.context.set_offline(True)
    upload.click()
    expect(notice).to_have_text("Nothing was uploaded. The node does not answer.")
    page.context.set_offline(False)
    page.route(
        "/upload",
        lambda route: route.fulfill(status=502) if route.request.method == "POST" else route.fallback(),
    )
    upload.click()
    expect(notice).to_contain_text("The upload did not finish")
    page.unroute("/upload")
    end_sessions(console)
    upload.click()
    expect(notice).to_contain_text("Nothing was uploaded, as your sign-in has ended")
    with page.context.expect_page() as tab:
        notice.get_by_role("link").click()
    sign_in_at(tab.value, "administrator")
    expect(tab.value.get_by_role("heading", name="Overview")).to_be_visible()
    tab.value.close()
    assert copies_of(console, image) == 0
    upload.dblclick()
    expect(page.get_by_text("kept here and were not sent")).to_be_visible()

    page.get_by_role("link", name="Upload").click()
    expect(send_on).not_to_be_checked()
    choose(page, image)
    upload.click()
    expect(page.get_by_role("row", name="a.dcm")).to_contain_text(
        re.compile("Came before.*Duplicate of image", re.DOTALL)
    )
    page.reload()
    expect(page.get_by_text("Came before")).to_be_visible()
    expect(send_on).not_to_be_checked()
    assert copies_of(console, image) == 2


def test_a_search_is_forgiving_and_outlasts_a_mistake_and_a_sign_in(each_console, signed_in):
    console = each_console
    console.receive(
        *new_study(
            [("R", "CC")],
            PatientName="O'Müller^Chloé",
            SpecificCharacterSet="ISO_IR 192",
            AccessionNumber="a77x",
        )
    )
    console.receive(one_view(PatientName="Omuller^Chloe", AccessionNumber="B78"))
    console.receive(
        *new_study(
            [("R", "CC")], PatientName="OMUELLER^CHLOE", AccessionNumber="C79", ImagerPixelSpacing=None
        )
    )
    page = signed_in("administrator", "/studies", requests_may_fail=True)
    listed = page.locator("a.row")
    search_for(page, q="chloe o\u2019müller")
    expect(listed).to_have_text(["C79", "B78", "a77x"])
    page.get_by_role("link", name="Score").click()
    expect(listed).to_have_text(["B78", "a77x", "C79"])
    search_for(page, q="A77X", status="failed")
    expect(page.get_by_text("The filters hide the study")).to_be_visible()
    page.get_by_role("link", name="Search without the filters").click()
    expect(listed).to_have_text(["a77x"])

    page.get_by_label("From").fill("2021-02-01")
    page.get_by_label("To", exact=True).fill("2021-01-01")
    assert "ends before" in page.locator("[name=until]").evaluate("field => field.validationMessage")
    for path in (f"{page.url}&", "/audit?actor=bea&", "/audit/reconcile?"):
        page.goto(f"{path}since=2021-02-01&until=2021-01")
        expect(page.get_by_role("alert")).to_have_text("The period ends before it starts.")
        assert [each.input_value() for each in page.locator("[name=since], [name=until]").all()] == [
            "2021-02-01",
            "2021-01",
        ]

    page.goto("/studies")
    end_sessions(console)
    search_for(page, q="A77X", status="analyzed")
    sign_in_at(page, "administrator")
    expect(listed).to_have_text(["a77x"])
    address = page.url
    assert "status=analyzed" in address and "77X" not in address
    end_sessions(console)
    page.get_by_role("link", name="Export CSV").click()
    expect(page.locator("#notice")).to_contain_text("nothing was downloaded")
    sign_in_at(page, "administrator")
    page.wait_for_url(address)
    listed.click()
    expect(page.get_by_role("button", name="Re-analyze")).to_be_visible()
    address = page.url
    page.wait_for_load_state("networkidle")
    end_sessions(console)
    page.get_by_role("button", name="Re-analyze").click()
    expect(page.locator("#notice")).to_contain_text("nothing was done")
    sign_in_at(page, "administrator")
    page.wait_for_url(address)
    page.goto(f"{address}/reanalyze")
    assert page.url == address
