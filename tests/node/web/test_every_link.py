"""After every kind of search, every link and button of every page leads somewhere, and fits a phone."""

import re
from urllib.parse import parse_qs, urlsplit

import pytest
from playwright.sync_api import expect

from node.web.accounts.users import add_user
from tests.support.studies import another_view, one_view

pytestmark = pytest.mark.slow

PHONE = {"width": 390, "height": 844}
LINKS = """async (address) => {
  const answer = await fetch(address, { headers: { Accept: "text/html" } });
  const isPage = answer.headers.get("content-type").startsWith("text/html");
  const page = new DOMParser().parseFromString(isPage ? await answer.text() : "", "text/html");
  const links = [...page.querySelectorAll("a[href]")].map((a) => new URL(a.getAttribute("href"), answer.url));
  return {
    status: answer.status, url: answer.url, isPage, isSaved: answer.headers.has("content-disposition"),
    error: page.querySelector("#error")?.textContent,
    links: links.filter((url) => !url.hash).map(String),
    lost: links.filter((url) => url.href.startsWith(answer.url + "#") && !page.querySelector(url.hash)).map(String),
  };
}"""
SEARCH = """async ([path, fields]) => {
  const page = new DOMParser().parseFromString(await (await fetch(path)).text(), "text/html");
  const form = page.querySelector("form.filters");
  for (const [name, value] of Object.entries(fields)) form.elements[name].value = value;
  const body = new URLSearchParams(new FormData(form));
  if (Object.entries(fields).some(([name, value]) => body.get(name) !== value)) throw new Error("no such choice");
  return (await fetch(form.getAttribute("action"), { method: "POST", body })).url;
}"""


def kind_of(address):
    """Addresses that differ only in their numbers and dates are one kind."""
    parts = urlsplit(address)
    asked = parse_qs(parts.query)
    return (
        re.sub(r"\d+", "N", parts.path),
        *sorted(asked),
        *asked.get("status", ()),
        *asked.get("format", ()),
        *asked.get("find", ()),
    )


def follow_links(page, addresses):
    """Returns the kinds of address that it reached."""
    seen, waiting = set(map(kind_of, addresses)), list(addresses)
    while waiting:
        found = page.evaluate(LINKS, address := waiting.pop())
        assert found["status"] == 200 or "No reader has decided" in found["error"], (address, found["error"])
        assert "/signin" not in found["url"] and not found["lost"], address
        assert found["isPage"] or found["isSaved"] or address.endswith("openapi.json"), address
        for link in found["links"]:
            if kind_of(link) not in seen:
                seen.add(kind_of(link))
                waiting.append(link)
    return seen


def searched(page, image):
    """The address of each kind of search, by its form."""
    texts = (image.AccessionNumber, image.PatientID, image.SOPInstanceUID, "secret", "nobody at all")
    filters = {
        "/studies": [
            {"sender": "MODALITY", "order": "score"},
            *({"status": each} for each in ("failed", "partly_searched", "undelivered")),
        ],
        "/audit": [{"action": "image.received"}, {"actor": "node"}],
    }
    addresses = []
    for path, own in filters.items():
        for fields in (
            *({"q": each} for each in texts),
            {"since": "2020-01-01", "until": "2090-01-01"},
            *own,
            {"q": texts[0]} | own[0] | own[1],
        ):
            addresses.append(page.evaluate(SEARCH, [path, fields]))
    return addresses


def test_every_link_leads_somewhere_for_each_role(each_console, signed_in):
    each_console.receive(image := one_view(), another_view(image, ImagerPixelSpacing=None))
    page = signed_in("administrator", "/password", requests_may_fail=True)
    reached = {each[0] for each in follow_links(page, [*searched(page, image), page.url])}
    assert reached >= {
        "/api/events",
        "/api/images",
        "/results/N",
        "/studies/N/trace",
        "/reference",
        "/audit/verify",
    }
    for role in ("auditor", "reader"):
        page = signed_in(role, "/password", requests_may_fail=True)
        address = page.evaluate(SEARCH, ["/studies", {"q": image.AccessionNumber}])
        assert ("/studies/N",) in follow_links(page, [address])


def test_every_button_answers_and_every_page_fits_a_phone(each_console, signed_in):
    console = each_console
    number, _ = console.receive(image := one_view(), another_view(image, PixelData=bytes(100)))
    add_user(console.node.database, "test", "spare", "reader", "three plain words")
    page = signed_in("administrator", "/", viewport=PHONE, requests_may_fail=True)
    study, offered, pressed = f"/studies/{number}", set(), set()

    def look():
        page.wait_for_load_state()
        expect(page.locator("#error")).to_have_count(0)
        page.evaluate("document.querySelectorAll('details:not(.menu)').forEach((each) => (each.open = true))")
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"], page.url
        forms = page.locator("form:not(#viewer *)")  # the viewer's buttons have tests of their own
        actions = forms.evaluate_all("forms => forms.map((form) => form.getAttribute('action'))")
        offered.update(kind_of(each or page.url)[0] for each in actions)

    def press(action, path=None, within="body", **fields):
        if path:
            page.goto(path)
            look()
        form = (
            page.locator(within).locator(f"form[action$='{action}']" if action else "form:not([action])").last
        )
        for name, value in fields.items():
            form.locator(f"[name={name}]").fill(value)
        pressed.add(kind_of(form.get_attribute("action") or page.url)[0])
        with page.expect_navigation() as navigation:
            form.locator("button").last.click()
        assert navigation.value.status in (200, 400), action
        look()

    for path in ("/", "/upload", "/reference", "/audit", "/studies?status=failed"):
        page.goto(path)
        look()
    page.set_viewport_size(PHONE | {"width": 970})  # too narrow for the whole bar in one line
    assert page.evaluate("document.documentElement.scrollWidth") <= 970
    page.set_viewport_size(PHONE)
    press("/search", "/studies", q=image.AccessionNumber)
    press("", "/audit/reconcile")
    press("/audit/verify", "/audit/verify")
    press(
        "/password",
        "/password",
        current="three plain words",
        password="four plain words here",
        again="not the same",
    )
    press("/retry", study)
    console.node.wait_until_idle()
    console.pacs.answer = lambda event: 0xC000
    press("/resend", study)
    press("/cancel")
    console.pacs.answer = lambda event: 0
    for action in ("/reanalyze", "/withdraw", "/reinstate"):
        press(action, study)
        console.node.wait_until_idle()
    press("/removed", "/corrections")
    press("/corrections/resend", since="2020-01-01", until="2020-01-02")
    press("/corrections/erase", patient=image.PatientID)
    press("/corrections/erase")
    press("/accounts/users", "/accounts", name="another")
    press("/accounts/tokens", name="spare-token")
    for action in ("/role", "/reset", "/remove"):
        press(action, within="tr:has(td:text-is('spare'))")
    press("/revoke", within="tr:has-text('spare-token')")
    page.locator("header .menu summary").click()
    press("/signout")
    assert offered - pressed == {
        "/signin",
        "/upload",
        "/studies/N/images/N/rerun",
    }  # which have tests of their own
