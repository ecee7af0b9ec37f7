"""Secrets that stand for a user for a while: sessions and one-time links."""

import hashlib
import secrets
from datetime import datetime, timedelta
from enum import StrEnum

from pydantic.dataclasses import dataclass
from sqlalchemy import ColumnElement, Connection, delete, or_, select

from node.state.database.console_tables import login_keys, users
from node.state.database.rows import load
from node.state.database.transaction import Transaction, utc_now
from node.web.accounts.roles import Role


class Purpose(StrEnum):
    SESSION = "session"
    PASSWORD = "password"  # a link at which to choose one
    ENTRY = "entry"  # a link that signs in, for the demo


_LIFETIMES = {
    Purpose.SESSION: timedelta(hours=12),
    Purpose.PASSWORD: timedelta(hours=72),
    Purpose.ENTRY: timedelta(hours=12),
}
_SKEW = timedelta(minutes=5)  # between machines


@dataclass(frozen=True)
class KeyHolder:
    """Both are null in the link for the first administrator."""

    name: str | None
    role: Role | None


def new_secret() -> str:
    return secrets.token_hex(24)  # a double click selects all of it, and no mail program cuts its end off


def digest_of(secret: str) -> str:
    """Secrets are random and long, so a fast hash is enough."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def issue_key(transaction: Transaction, purpose: Purpose, user_name: str | None) -> str:
    transaction.execute(delete(login_keys).where(~_is_live(transaction.now)))
    secret, expires_at = new_secret(), transaction.now + _LIFETIMES[purpose]
    transaction.insert(
        login_keys, digest=digest_of(secret), purpose=purpose, user_name=user_name, expires_at=expires_at
    )
    return secret


def find_key(connection: Connection, secret: str, purpose: Purpose) -> KeyHolder | None:
    query = select(*users.c["name", "role"]).outerjoin_from(login_keys, users)
    valid = (
        login_keys.c.digest == digest_of(secret),
        login_keys.c.purpose == purpose,
        _is_live(utc_now()),
    )
    return next(iter(load(connection, KeyHolder, query.where(*valid))), None)


def _is_live(now: datetime) -> ColumnElement[bool]:
    """One that would outlive its lifetime was dated by a clock that was ahead."""
    return or_(
        *(
            (login_keys.c.purpose == purpose) & login_keys.c.expires_at.between(now, now + lifetime + _SKEW)
            for purpose, lifetime in _LIFETIMES.items()
        )
    )


def end_key(transaction: Transaction, secret: str) -> None:
    transaction.execute(delete(login_keys).where(login_keys.c.digest == digest_of(secret)))


def end_keys_of(transaction: Transaction, user_name: str | None) -> None:
    transaction.execute(delete(login_keys).where(login_keys.c.user_name == user_name))
