"""DCMTK as the modality and as the PACS, and Orthanc at its fastest."""

import os
import socket
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from node.cli.demo.ports import free_port
from tests.support.needs import need_program, wait_for
from tests.support.orthanc import run_orthanc

_FORWARD = "function OnStoredInstance(id) SendToModality(id, 'pacs') end"


def storescu(port: int, files: list[Path], *options: str) -> float:
    """Returns the seconds until the last file is acknowledged."""
    command = [
        need_program("storescu"),
        "-R",
        "--max-pdu",
        "131072",
        *options,
        "127.0.0.1",
        str(port),
        *files,
    ]
    started = time.perf_counter()
    subprocess.run(command, check=True)
    return time.perf_counter() - started


@contextmanager
def storescp(folder: Path) -> Iterator[tuple[int, Callable[[int], None]]]:
    """A PACS that syncs nothing. Gives its port, and a function that waits for so many more objects."""
    folder.mkdir()
    port = free_port()
    options = [
        "--bit-preserving",
        "--max-pdu",
        "131072",
        "-od",
        str(folder),
        "--exec-on-reception",
        "echo; rm #p/#f",
    ]
    with subprocess.Popen(
        [need_program("storescp"), "-q", *options, str(port)], stdout=subprocess.PIPE
    ) as process:

        def wait_for_objects(count: int) -> None:
            assert process.stdout
            for _ in range(count):
                process.stdout.readline()

        try:
            wait_for(lambda: _is_open(port))
            yield port, wait_for_objects
        finally:
            process.kill()


@contextmanager
def fast_orthanc(folder: Path, forward_to: int | None = None) -> Iterator[Any]:
    """Every setting that speeds it up, short of its disk sync. It forwards each image as it lands."""
    settings: dict[str, Any] = {
        "MaximumPduLength": 131072,
        "SyncStorageArea": True,
        "StorageCompression": False,
        "StoreMD5ForAttachments": False,
        "SaveJobs": False,
        "MaximumStorageCacheSize": 512,
    }
    if forward_to:
        folder.mkdir()
        (folder / "forward.lua").write_text(_FORWARD)
        settings["LuaScripts"] = [str(folder / "forward.lua")]
        settings["DicomModalities"] = {"pacs": ["PACS", "127.0.0.1", forward_to]}
        settings["DicomAssociationCloseDelay"] = 1
    with run_orthanc(folder, **settings) as orthanc:
        yield orthanc


def _is_open(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


os.environ["TCP_NODELAY"] = "1"  # DCMTK, in Orthanc too, otherwise waits 40 ms at each short message
