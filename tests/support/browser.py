"""People at a console, each in a browser profile of their own."""

from contextlib import contextmanager

from playwright.sync_api import expect

from tests.support.console import PASSWORD

expect.set_options(timeout=60_000)


class Visitors:
    """A script error, a blocked asset, a failed request or a call to elsewhere fails the test."""

    def __init__(self, browser, address):
        self.browser, self.address, self._contexts, self._faults = browser, address, [], []

    def __call__(self, role, path, *, requests_may_fail=False, **options):
        """A page at `path`, signed in as the role's user. `options` are those of Playwright's contexts."""
        options = {"viewport": {"width": 1440, "height": 900}, "ignore_https_errors": True} | options
        self._contexts.append(context := self.browser.new_context(base_url=self.address, **options))
        context.set_default_timeout(60_000)
        page, faults = context.new_page(), self._faults

        def note(message):
            is_excused = requests_may_fail and message.text.startswith("Failed to load resource")
            if message.type == "error" and not is_excused:
                faults.append(message.text)

        page.on("pageerror", faults.append)
        page.on("console", note)
        page.on("request", lambda request: request.url.startswith(self.address) or faults.append(request.url))
        page.on("dialog", lambda dialog: dialog.accept())
        page.goto(path)
        sign_in_at(page, role)
        page.wait_for_url(self.address + path)
        return page

    def leave(self):
        for context in self._contexts:
            context.close()
        assert self._faults == []


def sign_in_at(page, role):
    page.get_by_label("User name").fill(role)
    page.get_by_label("Password").fill(PASSWORD)
    page.keyboard.press("Enter")


def search_for(page, **fields):
    """Fills these fields of the page's search form, by their names, and sends it."""
    form = page.locator("form.filters")
    for name, value in fields.items():
        field = form.locator(f"[name={name}]")
        field.select_option(value) if name in ("sender", "status", "action", "order") else field.fill(value)
    with page.expect_navigation():
        form.get_by_role("button", name="Search").click()


def settled(page):
    """Once the viewer has its pictures."""
    expect(page.locator('.pane:has(.canvas):not([aria-busy="false"])')).to_have_count(0)
    return page


def middle_of(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


@contextmanager
def drag(page, start, end):
    """The block runs before the button is let go."""
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(*end, steps=2)
    yield
    page.mouse.up()
