"""A real S3 server on loopback, with its telemetry off."""

import json
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError
from botocore.session import Session

from node.cli.demo.ports import free_port
from tests.support.certificates import Authority
from tests.support.needs import need_program, wait_for

_INSTALLED = Path(__file__).parents[2] / ".cache/seaweedfs/bin/weed"
_ACCESS_KEY, _READER_KEY, _SECRET_KEY = "test-access", "test-reader", "test-s3cr3t"


class Seaweed:
    def __init__(self, folder):
        self.folder, self.program = folder, _INSTALLED if _INSTALLED.exists() else need_program("weed")
        names = [
            f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")
        ]
        names.append("s3.port.https")
        ports = set()
        while len(ports) < len(names):
            ports.add(free_port())
        self.ports = dict(zip(names, ports, strict=True))
        keys = {"accessKey": _ACCESS_KEY, "secretKey": _SECRET_KEY}
        user = {"name": "test", "credentials": [keys], "actions": ["Admin", "Read", "Write", "List"]}
        reader_keys = {"accessKey": _READER_KEY, "secretKey": _SECRET_KEY}
        reader = {"name": "reader", "credentials": [reader_keys], "actions": ["Read", "List"]}
        (folder / "users.json").write_text(json.dumps({"identities": [user, reader]}))
        (folder / "reader").write_text(_READER_KEY)
        (folder / "access").write_text(_ACCESS_KEY)
        (folder / "secret").write_text(_SECRET_KEY + "\n")
        self.section = {
            "endpoint": f"http://127.0.0.1:{self.ports['s3.port']}",
            "access_key_file": str(folder / "access"),
            "secret_key_file": str(folder / "secret"),
        }
        self.read_only = self.section | {"access_key_file": str(folder / "reader")}
        self.tls = Authority(folder / "ca").issue("s3")
        self.over_https = self.section | {
            "endpoint": f"https://127.0.0.1:{self.ports['s3.port.https']}",
            "ca": self.tls["ca"],
        }
        options = Config(
            defaults_mode="legacy", proxies={}, retries={"total_max_attempts": 1}, read_timeout=20
        )
        self.client = Session().create_client(
            "s3",
            "us-east-1",
            endpoint_url=self.section["endpoint"],
            aws_access_key_id=_ACCESS_KEY,
            aws_secret_access_key=_SECRET_KEY,
            config=options,
        )

    def start(self):
        options = self.ports | {
            "dir": self.folder,
            "ip": "127.0.0.1",
            "ip.bind": "127.0.0.1",
            "master.telemetry": "false",
            "master.peers": "none",
            "master.volumeSizeLimitMB": 256,
            "volume.max": 64,
            "volume.minFreeSpace": 0,
            "filer.localSocket": self.folder / "filer.sock",
            "s3": "true",
            "s3.config": self.folder / "users.json",
            "s3.localSocket": self.folder / "s3.sock",
            "s3.cert.file": self.tls["certificate"],
            "s3.key.file": self.tls["key"],
            "s3.port.iceberg": 0,
        }
        command = [self.program, "server", *(f"-{name}={value}" for name, value in options.items())]
        with (self.folder / "log").open("a") as log:
            self.process = subprocess.Popen(
                command, stdout=log, stderr=log, cwd=self.folder, env={"HOME": str(self.folder)}
            )
        wait_for(self._takes_files)

    def kill(self):
        self.process.kill()
        self.process.wait()
        for part in ("master", "volume", "filer", "s3"):  # it has no option to put these elsewhere
            Path(f"/tmp/seaweedfs-{part}-grpc-{self.ports[f'{part}.port.grpc']}.sock").unlink(missing_ok=True)

    def new_store(self):
        """The `store` and `s3` settings of an empty store."""
        return {"store": f"s3://images/{uuid4().hex}", "s3": self.section}

    def _takes_files(self):
        assert self.process.poll() is None, (self.folder / "log").read_text()
        try:
            if not self.client.list_buckets()["Buckets"]:
                self.client.create_bucket(Bucket="images")
            return self.client.put_object(Bucket="images", Key="ready", Body=b"yes")
        except (BotoCoreError, ClientError):
            return False


@contextmanager
def run_seaweed():
    with tempfile.TemporaryDirectory(prefix="mammonode-s3-") as folder:
        server = Seaweed(Path(folder))
        try:
            server.start()
            yield server
        finally:
            server.kill()
