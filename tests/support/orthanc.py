"""A real Orthanc on loopback."""

import json
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass

import httpx

from node.cli.demo.ports import free_port
from tests.support.needs import need_program, wait_for


@dataclass
class Orthanc:
    dicom_port: int
    url: str
    http: httpx.Client

    def instances(self):
        """Every stored file's bytes."""
        return [self.http.get(f"/instances/{key}/file").content for key in self.http.get("/instances").json()]


@contextmanager
def run_orthanc(folder, **settings):
    """`settings` are Orthanc's own, such as Plugins or DicomModalities."""
    program = need_program("Orthanc")
    folder.mkdir(parents=True, exist_ok=True)
    settings = {
        "DicomAet": "PACS",
        "DicomPort": free_port(),
        "HttpPort": free_port(),
        "StorageDirectory": str(folder),
        "IndexDirectory": str(folder),
        "RemoteAccessAllowed": False,
        "AuthenticationEnabled": False,
    } | settings
    (folder / "orthanc.json").write_text(json.dumps(settings))
    url = f"http://127.0.0.1:{settings['HttpPort']}"

    def answers():
        try:
            return http.get("/system").is_success
        except httpx.TransportError:
            return False

    with (
        (folder / "orthanc.log").open("w") as log,
        subprocess.Popen([program, str(folder / "orthanc.json")], stdout=log, stderr=log) as process,
        httpx.Client(base_url=url, timeout=60, trust_env=False) as http,
    ):
        try:
            wait_for(answers)
            yield Orthanc(settings["DicomPort"], url, http)
        finally:
            process.kill()
