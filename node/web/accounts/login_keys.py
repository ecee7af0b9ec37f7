"""Secrets that stand for a user for a while: sessions and one-time links."""

import hashlib
import secrets
from datetime import timedelta
from enum import StrEnum
from typing import Any

from sqlalchemy import Connection, Row, delete, select

from node.state.database.console_tables import passes, users
from node.state.database.transaction import Transaction, utc_now


class Purpose(StrEnum):
    SESSION = "session"
    PASSWORD = "password"  # a link at which to choose one
    ENTRY = "entry"  # a link that signs in, for the demo


_LIFETIMES = {
    Purpose.SESSION: timedelta(hours=12),
    Purpose.PASSWORD: timedelta(hours=72),
    Purpose.ENTRY: timedelta(hours=12),
}


def new_secret() -> str:
    return secrets.token_hex(24)  # a double click selects all of it, and no mail program cuts its end off


def digest_of(secret: str) -> str:
    """Secrets are random and long, so a fast hash is enough."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def issue_pass(transaction: Transaction, purpose: Purpose, user_name: str | None) -> str:
    transaction.execute(delete(passes).where(passes.c.expires_at < transaction.now))
    secret, expires_at = new_secret(), transaction.now + _LIFETIMES[purpose]
    transaction.insert(
        passes, digest=digest_of(secret), purpose=purpose, user_name=user_name, expires_at=expires_at
    )
    return secret


def find_pass(connection: Connection, secret: str, purpose: Purpose) -> Row[Any] | None:
    """The user's name and role; both are null in the link for the first administrator."""
    query = select(*users.c["name", "role"]).outerjoin_from(passes, users)
    valid = (
        passes.c.digest == digest_of(secret),
        passes.c.purpose == purpose,
        passes.c.expires_at > utc_now(),
    )
    return connection.execute(query.where(*valid)).first()


def end_pass(transaction: Transaction, secret: str) -> None:
    transaction.execute(delete(passes).where(passes.c.digest == digest_of(secret)))


def end_passes_of(transaction: Transaction, user_name: str | None) -> None:
    transaction.execute(delete(passes).where(passes.c.user_name == user_name))
