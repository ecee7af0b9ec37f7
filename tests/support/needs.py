"""Finds the real data and programs that a test needs, or skips it with the reason."""

import os
import shutil
import socket
import sys
import time
from pathlib import Path

import pytest

# pynetdicom installs a storescu and an echoscu of its own beside Python; the tests want DCMTK's.
_PATH = os.pathsep.join(
    folder
    for folder in [*os.get_exec_path(), "/usr/sbin", *map(str, Path("/usr/lib/postgresql").glob("*/bin"))]
    if not (Path(folder) / "python").exists() or Path(folder) == Path("/usr/bin")
)
MAMMONODE = [sys.executable, "-m", "node"]


def need_data():
    if not os.environ.get("MAMMONODE_DATA"):
        pytest.skip("MAMMONODE_DATA does not point at the real mammograms")
    return Path(os.environ["MAMMONODE_DATA"]).resolve()


def need_program(name):
    return shutil.which(name, path=_PATH) or pytest.skip(f"{name} is not installed")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def wait_for(condition, seconds=90):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"not true within {seconds} s: {condition}"
        time.sleep(0.05)
    return value
