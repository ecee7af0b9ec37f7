"""Accounts. Nobody chooses another's password: a new user gets a link that works once."""

from collections.abc import Sequence
from dataclasses import field
from datetime import datetime

from pydantic.dataclasses import dataclass
from sqlalchemy import Connection, delete, select

from node.settings.model import Settings
from node.state.database.base import Database
from node.state.database.console_tables import users
from node.state.database.rows import load
from node.state.database.transaction import Transaction
from node.web.accounts.login_keys import KeyHolder, Purpose, digest_of, end_keys_of, find_key, issue_key
from node.web.accounts.names import AccountError, is_name, plain_name
from node.web.accounts.passwords import hash_password, is_password
from node.web.accounts.roles import USER_ROLES, Role
from node.web.accounts.tokens import take_tokens_from

MIN_PASSWORD, MAX_PASSWORD = 12, 256


class SpentLinkError(AccountError):
    """It was used, has expired, or never was one."""


@dataclass(frozen=True, kw_only=True)
class User:
    name: str
    role: Role
    created_at: datetime
    password_hash: str | None = field(repr=False)

    @property
    def has_password(self) -> bool:
        return self.password_hash is not None


def link_to(settings: Settings, key: str) -> str:
    return f"{settings.web.address}/welcome?key={key}"


def has_administrator(database: Database) -> bool:
    with database.read() as connection:
        return bool(_administrators(connection))


def first_link(settings: Settings, database: Database) -> str | None:
    """The link that makes an administrator, while none can sign in. It ends any earlier one."""
    if has_administrator(database):
        return None
    with database.write() as transaction:
        end_keys_of(transaction, None)
        return link_to(settings, issue_key(transaction, Purpose.PASSWORD, None))


def demo_link(settings: Settings, database: Database, study_id: int | None = None) -> str:
    """Signs in once, as an administrator without a password. Only for a node that is thrown away."""
    with database.write() as transaction:
        if not _user(transaction.connection, "demo"):
            _insert(transaction, "demo", Role.ADMINISTRATOR, None)
        key = issue_key(transaction, Purpose.ENTRY, "demo")
    return link_to(settings, key) + (f"&study={study_id}" if study_id else "")


def list_users(database: Database) -> list[User]:
    with database.read() as connection:
        return load(connection, User, select(users).order_by("name"))


def add_user(
    database: Database, actor: str, name: str, role: Role, password: str | None = None
) -> str | None:
    """Without a password, returns the key of the user's link."""
    password_hash = None if password is None else _hash_new(password, name)
    with database.write(actor) as transaction:
        name = _insert(transaction, name, role, password_hash)
        return None if password_hash else issue_key(transaction, Purpose.PASSWORD, name)


def reset_user(database: Database, actor: str, name: str) -> str:
    with database.write(actor) as transaction:
        name = _existing(transaction, name)
        transaction.update(users, name, password_hash=None)
        end_keys_of(transaction, name)
        transaction.audit("user.reset", name=name)
        return issue_key(transaction, Purpose.PASSWORD, name)


def change_role(database: Database, actor: str, name: str, role: Role) -> str:
    """Returns what was done, in words."""
    with database.write(actor) as transaction:
        name = _existing(transaction, name, keep_an_administrator=role is not Role.ADMINISTRATOR)
        transaction.update(users, name, role=_user_role(role))
        transaction.audit("user.role_changed", name=name, role=role)
        about_tokens = [] if role is Role.ADMINISTRATOR else take_tokens_from(transaction, name)
    return " ".join([f"{name} is now {role}.", *about_tokens])


def remove_user(database: Database, actor: str, name: str) -> str:
    """Returns what was done, in words."""
    with database.write(actor) as transaction:
        name = _existing(transaction, name, keep_an_administrator=True)
        end_keys_of(transaction, name)
        transaction.execute(delete(users).where(users.c.name == name))
        transaction.audit("user.removed", name=name)
        about_tokens = take_tokens_from(transaction, name)
    return " ".join([f"{name} is removed.", *about_tokens])


def follow_link(database: Database, key: str, name: str, password: str) -> str:
    """Sets the password and spends the link. `name` counts only for the first administrator."""
    with database.read() as connection:
        name = plain_name(_link(connection, key).name or name)
    password_hash = _hash_new(password, name)
    with database.write(f"user:{name}") as transaction:
        if _link(transaction.connection, key).name is None:
            _insert(transaction, name, Role.ADMINISTRATOR, None)
        _set_password(transaction, name, password_hash)
    return name


def change_password(database: Database, name: str, password: str) -> None:
    password_hash = _hash_new(password, name)
    with database.write(f"user:{name}") as transaction:
        _set_password(transaction, name, password_hash)


def check_password(database: Database, name: str, password: str) -> tuple[bool, bool]:
    """Whether the user exists, and whether this is their password. It takes as long either way."""
    with database.read() as connection:
        user = _user(connection, plain_name(name))
    return user is not None, is_password(password, user.password_hash if user else None)


def password_stamp(database: Database, name: str) -> str:
    """Changes with the password, so that a reset from any process leaves the failed attempts behind."""
    with database.read() as connection:
        user = _user(connection, plain_name(name))
    return digest_of(user.password_hash) if user and user.password_hash else ""


def _hash_new(password: str, name: str) -> str:
    if not MIN_PASSWORD <= len(password) <= MAX_PASSWORD:
        raise AccountError(f"A password has {MIN_PASSWORD} to {MAX_PASSWORD} characters; a few words do well")
    if len(set(password)) < 5 or plain_name(password) == plain_name(name):
        raise AccountError("That password is too easy to guess")
    return hash_password(password)


def _set_password(transaction: Transaction, name: str, password_hash: str) -> None:
    transaction.update(users, name, password_hash=password_hash)
    end_keys_of(transaction, name)
    transaction.audit("user.password_set")


def _link(connection: Connection, key: str) -> KeyHolder:
    link = find_key(connection, key, Purpose.PASSWORD)
    if link is None or (link.name is None and _administrators(connection)):
        raise SpentLinkError(
            "This link was already used, or has expired. An administrator can make a new one"
        )
    return link


def link_owner(database: Database, key: str) -> str | None:
    """None stands for the first administrator, who has no name yet."""
    with database.read() as connection:
        return _link(connection, key).name


def _insert(transaction: Transaction, name: str, role: Role, password_hash: str | None) -> str:
    name = plain_name(name)
    if not is_name(name):
        raise AccountError("A user name has up to 64 letters, digits and . _ - @, and no space")
    if _user(transaction.connection, name):
        raise AccountError(f"There is already a user {name}")
    transaction.insert(
        users, name=name, role=_user_role(role), password_hash=password_hash, created_at=transaction.now
    )
    transaction.audit("user.added", name=name, role=role)
    return name


def _user_role(role: Role) -> Role:
    if role not in USER_ROLES:
        raise AccountError(f"The role {role} is for tokens; a user is {', '.join(USER_ROLES)}")
    return role


def _user(connection: Connection, name: str) -> User | None:
    found = load(connection, User, select(users).where(users.c.name == name)) if is_name(name) else []
    return found[0] if found else None


def _existing(transaction: Transaction, name: str, *, keep_an_administrator: bool = False) -> str:
    name = plain_name(name)
    if not _user(transaction.connection, name):
        raise AccountError("There is no such user")
    if keep_an_administrator and _administrators(transaction.connection) == [name]:
        raise AccountError("That is the last administrator; add another first")
    return name


def _administrators(connection: Connection) -> Sequence[str]:
    can_sign_in = users.c.password_hash.is_not(None)
    return connection.scalars(
        select(users.c.name).where(users.c.role == Role.ADMINISTRATOR, can_sign_in)
    ).all()
