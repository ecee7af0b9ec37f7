"""The viewer in Chromium. Places on the screen are checked by its pixels."""

import cv2
import numpy as np
import pytest
from playwright.sync_api import expect

from node.cli.demo.phantom import planted_specks
from pipeline.grid import Orientation
from tests.support.dicom_files import changed
from tests.support.studies import new_study, one_view

pytestmark = pytest.mark.slow


def settled(page):
    expect(page.locator('.pane[aria-busy="true"]')).to_have_count(0)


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
    page.keyboard.press("s")
    circles = [each.bounding_box() for each in page.locator(".specks ellipse").all()]
    marked = picture_of(pane)
    page.keyboard.press("m")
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
    expect(page.get_by_text("Added by reader")).to_be_visible()
    found = console.program("reader").get(f"/api/images/{image}").json()
    drawn, outline = (
        np.array(found["decisions"][0]["outline"]),
        np.array(found["findings"]["clusters"][0]["outline"]),
    )
    assert np.abs([drawn.min(0) - outline.min(0), drawn.max(0) - outline.max(0)]).max() < 1.5


def test_a_reader_works_by_keyboard_alone(each_console, signed_in):
    number, _ = each_console.receive(*new_study())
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
    page.keyboard.press("Enter")
    expect(accept).to_have_attribute("aria-pressed", "false")
    page.keyboard.press("Escape")
    page.locator(".pane").nth(2).focus()
    for key in ("+", "a", "Enter"):
        page.keyboard.press(key)
    expect(page.locator(".pane").nth(2).locator(".mark.added")).to_have_count(1)
    page.get_by_role("button", name="Remove").click()
    expect(page.locator(".mark.added")).to_have_count(0)
