"""Finds the real data and programs that a test needs, or skips it with the reason."""

import os
import shutil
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
_DICOMWEB_PLUGIN = Path("/usr/share/orthanc/plugins/libOrthancDicomWeb.so")
MAMMONODE = [sys.executable, "-m", "node"]


def need_data():
    if not os.environ.get("MAMMONODE_DATA"):
        pytest.skip("MAMMONODE_DATA does not point at the real mammograms")
    return Path(os.environ["MAMMONODE_DATA"]).resolve()


def need_program(name):
    return shutil.which(name, path=_PATH) or pytest.skip(f"{name} is not installed")


def need_dicomweb_plugin():
    if not _DICOMWEB_PLUGIN.exists():
        pytest.skip("Orthanc's DICOMweb plug-in is not installed")
    return str(_DICOMWEB_PLUGIN)


def wait_for(condition, seconds=90):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"not true within {seconds} s: {condition}"
        time.sleep(0.05)
    return value
