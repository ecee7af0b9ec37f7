"""Tokens, with which programs call the API and send by STOW-RS."""

from datetime import datetime

from pydantic.dataclasses import dataclass
from sqlalchemy import delete, select

from node.state.database.base import Database
from node.state.database.console_tables import tokens
from node.state.database.rows import load
from node.state.database.transaction import Transaction
from node.web.accounts.login_keys import digest_of, new_secret
from node.web.accounts.names import AccountError, is_name
from node.web.accounts.roles import RIGHTS, Caller, Right, Role


@dataclass(frozen=True, kw_only=True)
class Token:
    name: str
    role: Role
    created_at: datetime
    made_by: str  # as the audit log names them


def add_token(database: Database, actor: str, name: str, role: Role) -> str:
    """What it sends is recorded, and routed, with its name as the sender."""
    name, secret = name.strip(), f"mammonode_{new_secret()}"
    if not is_name(name):
        raise AccountError("A token's name has up to 64 letters, digits and . _ - @, and no space")
    with database.write(actor) as transaction:
        if transaction.execute(select(tokens).where(tokens.c.name == name)).first():
            raise AccountError(f"There is already a token {name}; revoke it first")
        transaction.insert(
            tokens, name=name, role=role, digest=digest_of(secret), created_at=transaction.now, made_by=actor
        )
        transaction.audit("token.added", name=name, role=role)
    return secret


def revoke_token(database: Database, actor: str, name: str) -> None:
    with database.write(actor) as transaction:
        _revoke(transaction, name)


def take_tokens_from(transaction: Transaction, user_name: str) -> list[str]:
    """A former administrator may have kept the tokens that they made. Returns a sentence on each group.

    Those that show no patient stay, or a modality's images and the alerts would stop with a change of staff.
    """
    theirs = select(tokens).where(tokens.c.made_by == f"user:{user_name}").order_by("name")
    made = load(transaction.connection, Token, theirs)
    revoked = [each.name for each in made if Right.VIEW in RIGHTS[each.role]]
    for name in revoked:
        _revoke(transaction, name)
    groups = {
        "Their tokens that show patients are revoked": revoked,
        "Their tokens that only send or monitor still work": [
            each.name for each in made if each.name not in revoked
        ],
    }
    return [f"{what}: {', '.join(names)}." for what, names in groups.items() if names]


def _revoke(transaction: Transaction, name: str) -> None:
    if not (is_name(name) and transaction.execute(delete(tokens).where(tokens.c.name == name)).rowcount):
        raise AccountError("There is no such token")
    transaction.audit("token.revoked", name=name)


def list_tokens(database: Database) -> list[Token]:
    with database.read() as connection:
        return load(connection, Token, select(tokens).order_by("name"))


def bearer_of(database: Database, secret: str) -> Caller | None:
    with database.read() as connection:
        token = connection.execute(select(tokens).where(tokens.c.digest == digest_of(secret))).first()
    return Caller(name=token.name, role=Role(token.role), is_token=True) if token else None
