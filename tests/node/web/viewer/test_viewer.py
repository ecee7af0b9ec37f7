"""The viewer in Chromium. Places on the screen are checked by its pixels."""

import cv2
import numpy as np
import pytest
from playwright.sync_api import expect
from pydicom.uid import JPEGBaseline8Bit

from node.cli.demo.phantom import planted_specks
from pipeline.grid import Orientation
from pipeline.records import Unsearched
from tests.support.browser import drag, middle_of, settled
from tests.support.dicom_files import changed, with_stream
from tests.support.exams import another, as_synthesized, with_modifiers
from tests.support.reading import analyze_again, first_mark, moved
from tests.support.studies import new_study, one_view

pytestmark = pytest.mark.slow


def picture_of(locator):
    return cv2.imdecode(np.frombuffer(locator.screenshot(), np.uint8), cv2.IMREAD_COLOR).astype(int)


def test_a_turned_image_hangs_upright_and_its_overlays_lie_on_the_specks(console, signed_in):
    upright = one_view()
    turn = Orientation(transpose=True, mirror_y=True)
    turned = changed(
        upright, np.ascontiguousarray(turn.apply(upright.pixel_array)), PatientOrientation=["R", "P"]
    )
    number, (image,) = console.receive(turned)
    page = signed_in("reader", f"/studies/{number}")
    settled(page)
    pane = page.locator(".pane")
    breast, frame = page.locator(".breast").bounding_box(), pane.bounding_box()
    mark = page.locator(".mark polygon").first.bounding_box()
    assert breast["height"] > breast["width"] and breast["x"] < frame["x"] + 15
    row = np.mean([speck.center[1] for speck in planted_specks("L", "CC")]) / upright.Rows
    whole = page.locator(".pixels image").first.bounding_box()
    assert (mark["y"] + mark["height"] / 2 - whole["y"]) / whole["height"] == pytest.approx(row, abs=0.02)

    with page.expect_response(lambda response: "region" in response.url and "crop" not in response.url):
        page.keyboard.press("n")
    page.wait_for_load_state("networkidle")
    frame = pane.bounding_box()  # the page has scrolled to the mark
    page.keyboard.press("s")
    circles = [each.bounding_box() for each in page.locator(".specks ellipse").all()]
    marked, score = picture_of(pane), page.locator(".patient").get_by_text("Score")
    expect(score).to_be_visible()
    page.keyboard.press("m")
    expect(score).to_be_hidden()
    page.keyboard.press("o")
    plain = picture_of(pane)
    assert np.ptp(marked[100:-40], axis=2).max() > 100 and np.ptp(plain[100:-40], axis=2).max() == 0
    smooth, offsets = cv2.GaussianBlur(plain[..., 0].astype(np.float32), (0, 0), 2), []
    for circle in circles:
        radius = round(circle["width"] / 2)
        middle = [circle[axis] + circle["width"] / 2 - int(frame[axis]) - 0.5 for axis in "xy"]
        around = cv2.getRectSubPix(smooth, (2 * radius + 1,) * 2, middle)
        peak = cv2.moments(np.maximum(around - (around.max() + np.median(around)) / 2, 0))
        offsets.append(np.array([peak["m10"], peak["m01"]]) / peak["m00"] - radius)
    screen_per_pixel = page.evaluate("Math.abs(document.querySelector('.stored').getScreenCTM().b)")
    assert len(offsets) >= 3 and screen_per_pixel > 2
    assert np.abs(np.median(offsets, axis=0)).max() < 0.3 * screen_per_pixel  # half a pixel would show

    # A box dragged around the mark on the screen is stored around the mark in the image.
    page.keyboard.press("m")
    box = page.locator(".mark polygon").first.bounding_box()
    page.keyboard.press("a")
    page.mouse.move(box["x"], box["y"])
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"], box["y"] + box["height"])
    page.mouse.up()
    expect(page.get_by_text("Added by reader", exact=True)).to_be_visible()
    found = console.program("reader").get(f"/api/images/{image}").json()
    drawn, outline = (
        np.array(found["decisions"][0]["outline"]),
        np.array(found["findings"]["clusters"][0]["outline"]),
    )
    assert np.abs([drawn.min(0) - outline.min(0), drawn.max(0) - outline.max(0)]).max() < 1.5


def test_a_reader_works_by_keyboard_alone(console, signed_in):
    number, _ = console.receive(*new_study())
    page = signed_in("reader", f"/studies/{number}")
    assert page.locator(".pane figcaption b").all_inner_texts() == ["R MLO", "L MLO", "R CC", "L CC"]
    settled(page)
    right, left = (page.locator(".breast").nth(index).bounding_box() for index in (0, 1))
    assert abs(right["x"] + right["width"] - left["x"]) < 15  # back to back
    for key in ("n", "Tab", "Enter"):
        page.keyboard.press(key)
    accept = page.get_by_role("button", name="Accept").first
    expect(accept).to_have_attribute("aria-pressed", "true")
    expect(accept).to_be_focused()
    expect(page.locator(".pane.zoomed .mark.accepted")).to_have_count(1)
    before = page.locator(".pane.zoomed .canvas").get_attribute("viewBox")
    page.keyboard.press("ArrowLeft")
    assert page.locator(".pane.zoomed .canvas").get_attribute("viewBox") != before
    page.keyboard.press("u")
    expect(accept).to_have_attribute("aria-pressed", "false")
    page.keyboard.press("Escape")
    page.locator(".pane").nth(2).focus()
    for key in ("+", "a", "Enter"):
        page.keyboard.press(key)
    expect(page.locator(".pane").nth(2).locator(".mark.added")).to_have_count(1)
    page.get_by_role("button", name="Withdraw the decision on cluster A1").press("Enter")
    expect(page.locator(".mark.added")).to_have_count(0)


def test_zooming_out_ends_at_the_fit_and_the_keys_work_wherever_the_focus_is(each_console, signed_in):
    image = one_view()
    jpeg = cv2.imencode(".jpg", (image.pixel_array >> 4).astype(np.uint8))[1].tobytes()
    lossy = with_stream(another(image, ImageLaterality="R"), JPEGBaseline8Bit, jpeg)
    number, _ = each_console.receive(image, lossy)
    page = settled(signed_in("reader", f"/studies/{number}", requests_may_fail=True))
    canvas = page.locator(".pane.marked .canvas")

    def view():
        return canvas.get_attribute("viewBox")

    fitted, (x, y) = view(), middle_of(canvas)
    for notches in range(1, 6):
        for _ in range(notches):
            canvas.dispatch_event("wheel", {"deltaY": -120, "clientX": x, "clientY": y})
        zoomed = view()
        with drag(page, (x, y), (x + 90, y - 150)):
            assert len({fitted, zoomed, view()}) == 3
        for _ in range(notches):
            canvas.dispatch_event("wheel", {"deltaY": 120, "clientX": x, "clientY": y})
        assert view() == fitted

    for touch in (page.reload, page.get_by_label("Contrast").click):
        touch()
        settled(page)
        expect(page.locator("input:focus")).to_have_count(0)
        views = {view()}
        for key in ("+", "ArrowDown"):
            page.keyboard.press(key)
            views.add(view())
        assert len(views) == 3
    page.get_by_label("Brightness").press("0")
    assert view() == fitted

    lossy = page.locator(".pane.skipped")
    expect(lossy.locator(".absent")).to_be_visible()
    page.mouse.move(*middle_of(lossy))
    page.mouse.wheel(0, -120)
    page.wait_for_timeout(400)  # tiles are asked for once the zoom rests
    expect(lossy.locator("image")).to_have_count(1)
    expect(page.locator("#notice")).to_be_hidden()
    assert "zoomed" not in lossy.get_attribute("class")


def test_an_irregular_exam_hangs_in_pairs_with_its_lesions_and_gaps_on_any_screen(each_console, signed_in):
    views = {f"{each.ImageLaterality} {each.ViewPosition}": each for each in new_study()}
    extra = [another(views["L MLO"]), as_synthesized(views["L CC"]), with_modifiers(views["R CC"], "S")]
    number, images = each_console.receive(*views.values(), *extra)
    ids, database = dict(zip(views, images, strict=False)), each_console.node.database
    mark = first_mark(database, ids["L CC"])
    analyze_again(database, ids["L CC"], clusters=(mark, moved(mark, -60, 120)))
    gap = Unsearched(
        share=0.4, regions=(((0, 0), (views["R MLO"].Columns - 1, 0), (views["R MLO"].Columns - 1, 300)),)
    )
    analyze_again(database, ids["R MLO"], unsearched=gap)
    page = settled(signed_in("reader", f"/studies/{number}"))
    labels = [each.get_attribute("aria-label") for each in page.locator(".pane").all()]
    assert labels[:4] == ["R MLO", "L MLO (1 of 2)", "R CC", "L CC"]
    assert labels[4:] == ["L CC (synthesized 2D)", "L MLO (2 of 2)", "R CC (spot compression)"]

    partial = page.locator(".pane").first
    expect(partial).to_contain_text(gap.sentence)
    expect(partial).not_to_contain_text("No findings")
    hatched = picture_of(partial.locator(".unsearched polygon"))
    assert (hatched[..., 2] - hatched[..., 0] > 25).mean() > 0.02  # more than its border
    program = each_console.program("reader")
    assert program.get(f"/api/images/{ids['R MLO']}").json()["findings"]["unsearched"]["share"] == 0.4
    found, pane = program.get(f"/api/images/{ids['L CC']}").json(), page.locator(f"#pane-{ids['L CC']}")
    assert pane.locator(".mark text").all_text_contents() == [str(each["lesion"]) for each in found["marks"]]
    for each in found["marks"]:
        assert each["sentence"].startswith("Left breast") and "mm from the nipple" in each["sentence"]
        expect(page.locator(f"#finding-{ids['L CC']}-{each['lesion']}")).to_contain_text(each["sentence"])
    breast = pane.locator(".breast").bounding_box()
    assert (
        found["nipple"]
        and middle_of(pane.locator(".nipple ellipse"))[0] > breast["x"] + 0.9 * breast["width"]
    )

    for width, height in ((2560, 1300), (1024, 640), (390, 760)):
        page.set_viewport_size({"width": width, "height": height})
        page.keyboard.press("1")
        for first in (0, 2):
            right, left = (page.locator(".breast").nth(first + n).bounding_box() for n in (0, 1))
            assert abs(right["x"] + right["width"] - left["x"]) < 15 and abs(right["y"] - left["y"]) < 50
        page.get_by_text("Keys", exact=True).click()
        expect(page.locator(".keys")).to_be_in_viewport(ratio=1)
        page.keyboard.press("Escape")
        for _ in range(page.locator(".finding").count()):
            page.keyboard.press("n")
            expect(page.locator(".finding.current .decide")).to_be_in_viewport(ratio=1)
            other_image = page.locator("#findings section:not(:has(.current), :hover)").first
            expect(other_image).to_have_css("opacity", "0.45")  # its buttons may lie right above this crop
            expect(page.locator(".pane:visible.zoomed")).to_be_in_viewport(ratio=0.6)
        assert page.evaluate("document.documentElement.scrollWidth") <= width
