"""The names of users and tokens."""

import re
import unicodedata

from node.errors import NodeError


class AccountError(NodeError):
    """A name, a password or a change cannot be taken; the message says why."""


def plain_name(name: str) -> str:
    """A user's, as it is kept."""
    return unicodedata.normalize("NFKC", name).strip().lower()


def is_name(name: str) -> bool:
    return bool(re.fullmatch(r"\w[\w.@-]{0,63}", name))
