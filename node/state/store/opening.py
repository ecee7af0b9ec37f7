"""Opens the store that the settings name, and makes sure that it belongs to the database."""

import os
from contextlib import suppress
from pathlib import Path
from uuid import uuid4

from sqlalchemy import Connection, delete, select

from node.errors import NodeError
from node.settings.base import SettingsError
from node.settings.cluster import require_cluster_extra
from node.settings.model import Settings
from node.state.database.base import Database
from node.state.database.tables import facts, images
from node.state.store.base import STORE_ID, Store
from node.state.store.folder import FolderStore

_PROPOSED_ID = "proposed store-id"  # the fact that holds the id until it has reached the store


class WrongStoreError(NodeError):
    """The store is out of reach, or is not the one whose files the database lists."""


def open_store(settings: Settings) -> Store:
    in_s3 = (settings.store or "").startswith("s3://")
    if in_s3 != (settings.s3 is not None):
        raise SettingsError('store = "s3://bucket/prefix" and an [s3] section with its endpoint go together')
    if settings.store and settings.s3:
        require_cluster_extra("s3fs")
        from node.state.store.s3 import S3Store

        return S3Store(settings.store, settings.s3, settings.data_dir / "incoming")
    return FolderStore(Path(settings.store or settings.data_dir), is_shared=bool(settings.store))


def store_faults(settings: Settings) -> list[str]:
    """Creates nothing."""
    try:
        (store := open_store(settings)).identity()
    except OSError as error:
        return [f"store: {error}"]
    is_read_only = store.incoming.exists() and not os.access(store.incoming, os.W_OK)
    return [f"store: this user cannot write to {store.incoming}"] if is_read_only else []


def prepare_store(store: Store) -> None:
    store.incoming.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    store.incoming.mkdir(mode=0o700, exist_ok=True)


def paired_identity(connection: Connection) -> str | None:
    return _fact(connection, STORE_ID)


def _fact(connection: Connection, name: str) -> str | None:
    return connection.scalar(select(facts.c.value).where(facts.c.name == name))


def require_unused(store: Store) -> None:
    """Asked before a database is created, as an empty one would have `jobs` say that nothing ever came."""
    with suppress(OSError):  # `pair_store` says why
        if store.identity():
            raise _taken(store)


def _taken(store: Store) -> WrongStoreError:
    return WrongStoreError(
        f"{store.locate('')} holds the images of another database. Set `database` as it was, "
        "move its rows with `mammonode move-to-postgres`, or choose an empty `data_dir`"
    )


def require_own_store(store: Store, database: Database) -> None:
    """Before each image is kept. A store that has lost only its `store-id` gets it back."""
    if store.identity() is None:
        with database.read() as connection:
            identity = paired_identity(connection)
        if identity and _has_the_oldest_image(store, database) is not False:
            store.write(STORE_ID, identity.encode())
        store.require_present()


def _has_the_oldest_image(store: Store, database: Database) -> bool | None:
    """None if there should be none. An empty folder under a lost mount does not have it."""
    oldest = select(images.c.file_key).where(images.c.purged_at.is_(None)).order_by(images.c.id).limit(1)
    with database.read() as connection:
        key = connection.scalar(oldest)
    try:
        return None if key is None else bool(store.read_unchecked(key))
    except FileNotFoundError:
        return False


def pair_store(store: Store, database: Database) -> None:
    """Without this, a node with a private store would acknowledge images that no other node can read,
    and one with an empty database would take every stored file for a leftover."""
    with database.write() as transaction:
        paired = paired_identity(transaction.connection)
        if (identity := paired or _fact(transaction.connection, _PROPOSED_ID)) is None:
            transaction.insert(facts, name=_PROPOSED_ID, value=(identity := uuid4().hex))
    # The database proposes the id first and confirms it last, so a crash in between harms nothing.
    try:
        found = store.identity()
        if found is None and paired and not _has_the_oldest_image(store, database):
            raise WrongStoreError(
                f"The database's images are not in {store.locate('')}. Nodes that share a database must "
                "share one `store`; if the store has moved, point `store` or `data_dir` at it"
            )
        if found not in (None, identity):
            raise _taken(store)
        prepare_store(store)
        if found is None:
            store.write(STORE_ID, identity.encode())
    except OSError as error:
        raise WrongStoreError(f"Cannot use the store: {error}") from None
    if not paired:
        with database.write() as transaction:
            transaction.put(facts, STORE_ID, value=identity)
            transaction.execute(delete(facts).where(facts.c.name == _PROPOSED_ID))
