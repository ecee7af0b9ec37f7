"""Values as text that is safe to print."""


def printable(value: object) -> str:
    """A header value must not be able to steer the terminal."""
    return "".join(each if each.isprintable() else "?" for each in ("" if value is None else str(value)))
