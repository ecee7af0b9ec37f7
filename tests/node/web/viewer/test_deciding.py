"""A reader's decisions in Chromium: none is lost, doubled or undone by a slip, an outage or another reader."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import drag, middle_of, settled, sign_in_at
from tests.support.reading import analyze_again, first_mark, moved
from tests.support.studies import one_view

pytestmark = pytest.mark.slow


class Reading:
    """A new study of one view with one mark, open in a reader's browser."""

    def __init__(self, console, signed_in):
        number, (self.image,) = console.receive(one_view())
        self.node, self.path = console.node, f"/studies/{number}"
        self.page = settled(signed_in("reader", self.path, requests_may_fail=True, has_touch=True))

    def history(self):
        query = "SELECT verdict FROM v_decision_history WHERE image_id = :image ORDER BY decision_id"
        return [row.verdict for row in self.node.rows(query, image=self.image)]

    def in_breast(self, down, right=0):
        x, y = middle_of(self.page.locator(".breast"))
        return x - 60 + right, y + down


@pytest.fixture
def reading(each_console, signed_in):
    return Reading(each_console, signed_in)


def button(page, name):
    return page.get_by_role("button", name=name)


def told(page, text):
    expect(page.locator("#outbox")).to_contain_text(text)


def test_no_slip_of_the_hand_makes_or_takes_back_a_decision(reading):
    page, added = reading.page, reading.page.locator(".mark.added")
    page.keyboard.press("a")
    with drag(page, reading.in_breast(0), reading.in_breast(40, 40)):
        page.keyboard.press("Escape")
    page.keyboard.press("a")
    touch, (x, y) = page.context.new_cdp_session(page), reading.in_breast(0)
    for kind, gap in (("touchStart", 20), ("touchMove", 30), ("touchMove", 60), ("touchEnd", 0)):
        fingers = [{"x": x + side * gap, "y": y + side * gap, "id": side + 1} for side in (-1, 1) if gap]
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})
    expect(page.locator(".pane.zoomed")).to_have_count(1)
    page.keyboard.press("0")
    breast = page.locator(".breast").bounding_box()
    page.mouse.click(breast["x"] + breast["width"] - 5, breast["y"] + 20)
    told(page, "Not saved: Add a cluster in L CC. The box lies outside the breast")
    button(page, "Close").click()
    assert reading.history() == []

    button(page, "Accept mark 1 in L CC").dblclick(delay=120)
    expect(page.get_by_text("Accepted by reader", exact=True)).to_be_visible()
    button(page, "Accept mark 1 in L CC").click()
    page.keyboard.press("+")
    page.keyboard.press("+")
    for _ in range(8):
        page.keyboard.press("ArrowLeft")
    page.keyboard.press("a")
    page.keyboard.press("Enter")
    expect(added).to_have_count(1)
    page.keyboard.press("0")
    page.keyboard.press("a")
    page.mouse.click(*reading.in_breast(90))
    expect(added).to_have_count(2)
    assert reading.history() == ["accepted", "added", "added"]

    # The second click comes once the list has closed up, and so meets the next cluster's button.
    for count, left in ((1, "A1"), (2, "A2")):
        button(page, f"Withdraw the decision on cluster {left}").hover()
        page.mouse.down(click_count=count)
        page.mouse.up(click_count=count)
        expect(added).to_have_count(1)
    page.keyboard.press("u")
    page.keyboard.press("u")
    expect(added).to_have_count(2)
    assert reading.history() == ["accepted", "added", "added", "withdrawn", "added"]


def test_a_decision_outlasts_an_outage_a_lost_answer_and_the_end_of_the_sign_in(reading):
    page = reading.page
    page.context.set_offline(True)
    button(page, "Accept mark 1").click()
    button(page, "Dismiss mark 1").click()
    told(page, "Not saved: Dismiss mark 1 in L CC. The node does not answer")

    def lose_the_answer(route):
        route.fetch()
        route.fulfill(status=502, body="Bad Gateway")

    page.route("**/decisions", lose_the_answer)
    page.context.set_offline(False)
    told(page, "502")
    page.unroute("**/decisions")
    told(page, "Saved: Dismiss mark 1 in L CC")
    assert reading.history() == ["accepted", "dismissed"]

    expect(page.get_by_text("Dismissed by reader", exact=True)).to_be_visible()
    # Or its own refresh may leave the page first.
    page.route(f"**{reading.path}", lambda route: route.abort())
    page.context.clear_cookies()
    button(page, "Benign").click()
    told(page, "Not saved: Benign: the whole of L CC. Your sign-in has ended")
    page.unroute(f"**{reading.path}")
    for role, saved in (("administrator", []), ("reader", ["benign"])):
        page.context.clear_cookies()
        page.goto(reading.path)
        expect(page.locator("#notice")).to_contain_text("A decision is not saved yet")
        sign_in_at(page, role)
        expect(page.locator(".pane")).to_have_attribute("aria-busy", "false")
        expect(page.get_by_text("Read as benign by reader", exact=True)).to_have_count(len(saved))
        assert reading.history() == ["accepted", "dismissed", *saved]

    page.route(f"**{reading.path}", lambda route: route.abort())
    page.context.clear_cookies()
    button(page, "No calcification").click()
    told(page, "Your sign-in has ended")
    (other_tab := page.context.new_page()).goto("/studies")
    sign_in_at(other_tab, "reader")
    other_tab.wait_for_url("**/studies")
    other_tab.close()
    page.unroute(f"**{reading.path}")
    told(page, "Saved: No calcification")
    assert reading.history()[-1] == "clear"


def test_a_page_left_open_ends_no_other_readers_decision_and_a_new_analysis_hides_none(reading, signed_in):
    page, database = reading.page, reading.node.database
    button(page, "Benign").click()
    button(page, "Accept mark 1").click()
    told(
        page, "Not saved: Accept mark 1 in L CC. The image was read as benign by reader; withdraw that first"
    )
    button(page, "Close").click()
    button(page, "Withdraw the decision on the whole image").click()
    button(page, "Accept mark 1").click()
    expect(page.get_by_text("Accepted by reader", exact=True)).to_be_visible()

    page.route(f"**{reading.path}", lambda route: route.abort())  # it sees nothing of what follows
    other = signed_in("administrator", reading.path)
    button(other, "Dismiss mark 1").click()
    told(other, "Saved")
    button(page, "Withdraw the decision on mark 1").click()
    told(page, "It was dismissed by administrator meanwhile")
    assert reading.history() == ["benign", "withdrawn", "accepted", "dismissed"]

    mark = first_mark(database, reading.image)
    for clusters, label in (((moved(mark, 1),), "1"), ((), "E1")):
        analyze_again(database, reading.image, clusters=clusters)
        other.reload()
        assert other.locator(".mark.dismissed text").all_text_contents() == [label]
        expect(other.locator(".finding")).to_contain_text(
            "Dismissed by administrator, on an earlier analysis"
        )
    other.get_by_text("History").click()
    button(other, "Undo the last change to earlier mark E1").click()
    expect(other.locator(".finding")).to_contain_text("Accepted by reader, restored by administrator")
