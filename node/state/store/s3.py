"""A store in an S3 bucket. It speaks to the endpoint in the settings, and to no other host."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from functools import lru_cache
from io import BytesIO
from pathlib import Path
from typing import IO, TYPE_CHECKING

from node.settings.base import SettingsError, read_secret
from node.settings.cluster import S3
from node.state.store.base import Store

if TYPE_CHECKING:
    from s3fs import S3FileSystem

_PART_BYTES = 5 << 20  # the least that S3 allows; an upload holds two parts in memory
# botocore's settings as (file key, variable, default, conversion): this user's AWS profiles are not read.
_NO_PROFILES = {
    "profile": (None, None, None, None),
    "config_file": (None, None, os.devnull, None),
    "credentials_file": (None, None, os.devnull, None),
    "csm_enabled": (None, None, False, None),
}


class S3Store(Store):
    is_shared = False  # `incoming` is this machine's own

    def __init__(self, url: str, server: S3, incoming: Path) -> None:
        self._root, self._server, self.incoming = url.removeprefix("s3://").strip("/"), server, incoming
        if not self._root:
            raise SettingsError("store: name the bucket, as in s3://bucket/prefix")
        self._keys()

    def write(self, key: str, data: bytes) -> None:
        with self._bucket() as files:
            files.pipe_file(f"{self._root}/{key}", data)
        self._confirm(key, BytesIO(data), len(data))

    def adopt(self, key: str, file: Path) -> None:
        with self._bucket() as files:
            files.put_file(str(file), f"{self._root}/{key}", chunksize=_PART_BYTES, max_concurrency=2)
        with file.open("rb") as sent:
            self._confirm(key, sent, file.stat().st_size)
        file.unlink(missing_ok=True)

    def read_unchecked(self, key: str) -> bytes:
        with self._bucket() as files:
            # One GET. With more, s3fs asks by HEAD first, whose 404 does not say what is missing.
            return bytes(files.cat_file(f"{self._root}/{key}", max_concurrency=1))

    def delete(self, key: str) -> None:
        with suppress(FileNotFoundError), self._bucket() as files:
            files.rm_file(f"{self._root}/{key}")

    def listing(self, folder: str) -> dict[str, datetime | None]:
        with self._bucket() as files:
            try:
                entries = files.ls(f"{self._root}/{folder}", detail=True)
            except FileNotFoundError:  # S3 has no empty folders
                self.require_present()
                return {}
        written = {
            entry["name"].removeprefix(f"{self._root}/"): entry.get("LastModified") for entry in entries
        }
        return {key: at for key, at in written.items() if key.rstrip("/") != folder}

    def locate(self, key: str) -> str:
        return f"s3://{self._root}/{key}"

    def _confirm(self, key: str, sent: IO[bytes], size: int) -> None:
        """Reads the object back, piece by piece. An ETag would not do: under encryption it is no hash."""
        path = f"{self._root}/{key}"
        with self._bucket() as files:
            is_same = files.size(path) == size and all(
                files.cat_file(path, start=start, end=min(start + _PART_BYTES, size), max_concurrency=1)
                == sent.read(_PART_BYTES)
                for start in range(0, size, _PART_BYTES)
            )
        if not is_same:
            self.delete(key)
            raise OSError(f"{self._server.endpoint} did not store {key} as it was sent")

    def _keys(self) -> tuple[str, str]:
        server = self._server
        access = read_secret(server.access_key_env, server.access_key_file)
        secret = read_secret(server.secret_key_env, server.secret_key_file)
        if not (access and secret):  # botocore would search for others, at a cloud's metadata address too
            raise SettingsError("s3: the access key or the secret key is empty")
        return access, secret

    @contextmanager
    def _bucket(self) -> Iterator["S3FileSystem"]:
        """Only the server's own word that a key is not there becomes a FileNotFoundError."""
        try:
            yield _connect(self._server, *self._keys())
        except Exception as error:  # botocore, aiohttp and asyncio each have their own
            code = (getattr(error.__cause__, "response", None) or {}).get("Error", {}).get("Code")
            if code == "NoSuchKey":
                raise FileNotFoundError(code) from None
            cause = code or str(error) or type(error).__name__
            failure = OSError(f"s3://{self._root} at {self._server.endpoint} cannot be used: {cause}")
            if code in ("AccessDenied", "InvalidObjectState"):  # either may hold for one key alone
                failure = PermissionError(errno.EACCES, str(failure))
            raise failure from None


@lru_cache(maxsize=4)  # by the keys too, so that a changed key file is used at once
def _connect(server: S3, access_key: str, secret_key: str) -> "S3FileSystem":
    from s3fs import S3FileSystem  # slow to import

    files = S3FileSystem(
        endpoint_url=str(server.endpoint).rstrip("/"),
        key=access_key,
        secret=secret_key,
        client_kwargs={"region_name": server.region, "verify": str(server.ca) if server.ca else True},
        config_kwargs={
            "defaults_mode": "legacy",  # "auto" asks a cloud's metadata address for the region
            "proxies": {},
            # Otherwise a body over HTTPS is aws-chunked with a trailer, which not every server decodes.
            "request_checksum_calculation": "when_required",
            "response_checksum_validation": "when_required",
            "s3": {"addressing_style": "path"},
            "retries": {"total_max_attempts": 1},  # s3fs tries again, and so does every step
            "max_pool_connections": 64,
        },
        session_vars=_NO_PROFILES,
        use_listings_cache=False,
        skip_instance_cache=True,
    )
    files.retries = 2
    return files
