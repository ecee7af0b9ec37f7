"""Hashes passwords and checks them, two at a time at most."""

import threading
import unicodedata
from functools import cache

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError

from node.web.accounts.login_keys import new_secret

_HASHER = PasswordHasher(parallelism=1)  # Argon2id with 64 MiB, on one core
_HASHING = threading.Semaphore(2)


def hash_password(password: str) -> str:
    with _HASHING:
        return _HASHER.hash(_as_typed(password))


def is_password(password: str, password_hash: str | None) -> bool:
    """It takes as long without a hash as with one."""
    try:
        with _HASHING:
            return _HASHER.verify(password_hash or _decoy_hash(), _as_typed(password))
    except VerificationError:
        return False


@cache
def _decoy_hash() -> str:
    return _HASHER.hash(new_secret())


def _as_typed(password: str) -> bytes:
    """Keyboards compose accented letters in different ways."""
    return unicodedata.normalize("NFKC", password).encode(errors="replace")
