"""Where to take a person whose sign-in has ended, or who opens the address of a form as if it were a page."""

import re
from urllib.parse import urlsplit

from fastapi import Request, Response

from node.web.rendering import redirect, tell, with_query

_OWN_ADDRESS = re.compile(r"(/|(/[a-z0-9-]+)+)(\?[\w%=&+.~*:,-]*)?", re.ASCII)  # never another site's
_FILES = re.compile(r"/api/|/results/|/labels$|.*/trace$")
_PAGE_OF_FORM = re.compile(r"/studies/\d+|/accounts|/corrections")


def own_address(address: str) -> str:
    return address if _OWN_ADDRESS.fullmatch(address) else "/"


def page_of_form(path: str) -> str:
    found = _PAGE_OF_FORM.match(path)
    return found[0] if found else "/studies" if path == "/search" else "/"


def sign_in_and_return(address: str) -> Response:
    return redirect(with_query("/signin", {"next": address if own_address(address) != "/" else ""}))


def after_sign_in_ended(request: Request) -> Response:
    """What was a form or a download is not repeated: the person returns to the page that offered it."""
    place = urlsplit(str(request.url))
    if request.method != "GET" or _FILES.match(place.path):
        place = urlsplit(request.headers.get("referer") or page_of_form(place.path))
        if request.url.path != "/signout":
            lost = "downloaded" if request.method == "GET" else "done"
            tell(
                request,
                f"You are not signed in, so nothing was {lost}. Sign in, and try again.",
                is_fault=True,
            )
    return sign_in_and_return(place.path + (f"?{place.query}" if place.query else ""))
