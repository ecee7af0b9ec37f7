import shutil
from types import SimpleNamespace

import pytest


@pytest.fixture(autouse=True)
def disk(monkeypatch):
    """A disk that holds the store's files and `others`, which a test sets."""

    def usage(folder):
        root = folder.parent if folder.name == "incoming" else folder
        used = disk.others + sum(file.stat().st_size for file in root.rglob("*.dcm"))
        return SimpleNamespace(total=disk.total, free=disk.total - used)

    disk = SimpleNamespace(total=10**12, others=0)
    monkeypatch.setattr(shutil, "disk_usage", usage)
    return disk
