"""Opens the store that the settings name, and makes sure that it belongs to the database."""

from pathlib import Path
from uuid import uuid4

from sqlalchemy import select

from node.database.base import Database
from node.database.tables import facts
from node.errors import NodeError
from node.settings.model import Settings
from node.store.base import Store
from node.store.folder import FolderStore

STORE_ID = "store-id"  # the name of both the file and the fact


class WrongStoreError(NodeError):
    """The store is not the one whose files the database lists."""


def open_store(settings: Settings) -> Store:
    return FolderStore(Path(settings.store) if settings.store else settings.data_dir)


def pair_store(store: Store, database: Database) -> None:
    """Without this, a node with a private store would acknowledge images that no other node can read,
    and one with an empty database would take every stored file for a leftover."""
    store.incoming.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    store.incoming.mkdir(mode=0o700, exist_ok=True)
    with database.write() as transaction:
        if (
            expected := transaction.connection.scalar(select(facts.c.value).where(facts.c.name == STORE_ID))
        ) is None:
            transaction.insert(facts, name=STORE_ID, value=(expected := f"new {uuid4().hex}"))
    # The database learns the id first and drops "new" last, so a crash in between harms nothing.
    identity = expected.removeprefix("new ")
    try:
        found = store.read_unchecked(STORE_ID).decode()
    except FileNotFoundError:
        if identity == expected:
            raise WrongStoreError(
                f"The database's images are not in {store.locate('')}. Nodes that share a database must share "
                "one `store`; if the store has moved, point `store` or `data_dir` at it"
            ) from None
        store.write(STORE_ID, (found := identity).encode())
    if found != identity:
        raise WrongStoreError(
            f"{store.locate('')} holds the images of another database. Set `database` as it was, "
            "move its rows with `mammonode move-to-postgres`, or choose an empty `data_dir`"
        )
    if identity != expected:
        with database.write() as transaction:
            transaction.update(facts, STORE_ID, value=identity)
