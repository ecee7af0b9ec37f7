"""What a status code means (PS3.7 C, PS3.4 B.2.3)."""

from pynetdicom.status import (
    STATUS_PENDING,
    STATUS_SUCCESS,
    STATUS_WARNING,
    STORAGE_SERVICE_CLASS_STATUS,
    code_to_category,
)

SUCCESS, OUT_OF_RESOURCES, CANNOT_UNDERSTAND = 0x0000, 0xA700, 0xC000


def is_stored(code: int) -> bool:
    return code_to_category(code) in {STATUS_SUCCESS, STATUS_WARNING}


def is_match_or_end(code: int) -> bool:
    """Of an answer to C-FIND."""
    return code_to_category(code) in {STATUS_PENDING, STATUS_SUCCESS}


def describe_storage_status(code: int) -> str:
    meaning = STORAGE_SERVICE_CLASS_STATUS.get(code, ("", ""))[1]
    return f"0x{code:04X} {code_to_category(code)}" + (f": {meaning}" if meaning else "")
