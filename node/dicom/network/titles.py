"""Reads the AE titles of an association request (PS3.8 9.3.2), as pynetdicom drops one that it finds odd."""

import re
from typing import NamedTuple

_CALLED, _CALLING = slice(10, 26), slice(26, 42)


class Titles(NamedTuple):
    calling: str = ""
    called: str = ""


def mend_titles(request: bytearray) -> Titles:
    """Leaves valid titles in the request, and returns those that were meant. A blank one is empty."""
    found = []
    for field in (_CALLING, _CALLED):
        title = re.sub(rb"[^ -~]|\\", b"?", request[field].partition(b"\0")[0].strip())  # a NUL ends C's text
        request[field] = (title or b"?").ljust(16)
        found.append(title.decode())
    return Titles(*found)
