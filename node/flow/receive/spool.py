"""One object on its way to disk. Memory does not grow with its size."""

import hashlib
import os
import shutil
import tempfile
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from node.errors import NodeError
from node.state.store.base import Store, StoredFile, new_key

HEAD_BYTES = 256 * 1024
BUFFER_BYTES = 512 * 1024  # each system call means waiting for the interpreter again, so they are few
_PIECE_BYTES = 1 << 20


class OutOfResourcesError(NodeError):
    """The object was not stored, and the sender should try again later."""


class TooLargeError(NodeError):
    """The object is over the size limit, so trying again is useless."""


def spare_bytes(folder: Path) -> int:
    """Keeps a reserve, so that images already taken can still be analyzed, recorded and delivered."""
    disk = shutil.disk_usage(folder)
    return disk.free - min(disk.total // 20, 1 << 30)


def has_room(folder: Path) -> bool:
    return spare_bytes(folder) > 0


class Spool:
    """Writing never raises, as the rest of the object must be read before the sender will hear a refusal."""

    def __init__(self, store: Store, max_bytes: int) -> None:
        self.head = bytearray()  # enough to tell the study while the pixels are still arriving
        self.size = 0
        self.refusal: NodeError | None = None
        self._store, self._max_bytes = store, max_bytes
        self._hash = hashlib.sha256()
        self._follower = ThreadPoolExecutor(1, "spool")
        self._pieces: list[Future[None]] = []
        self._followed = 0
        try:
            if not has_room(store.incoming):
                raise OSError(0, "The disk is nearly full")
            self._file = tempfile.NamedTemporaryFile(  # noqa: SIM115
                buffering=BUFFER_BYTES, suffix=".part", dir=store.incoming, delete=False
            )
        except OSError as error:
            self.refusal = OutOfResourcesError(error.strerror)

    @property
    def path(self) -> Path:
        return Path(self._file.name)

    def write(self, data: bytes | memoryview) -> None:
        if self.size < HEAD_BYTES:
            self.head += data[: HEAD_BYTES - self.size]
        self.size += len(data)
        if self.refusal:
            return None
        if self.size > self._max_bytes:
            return self.refuse(TooLargeError(f"The object is over the limit of {self._max_bytes >> 20} MB"))
        try:
            self._file.write(data)
            if self.size - self._followed >= _PIECE_BYTES:
                self._hand_over(self.size - self.size % _PIECE_BYTES)
        except OSError as error:
            self.refuse(OutOfResourcesError(error.strerror))
        return None

    def sync(self) -> None:
        """Raises the refusal, if there is one."""
        if not self.refusal:
            try:
                self._hand_over(self.size)
                os.fsync(self._file.fileno())
                for piece in self._pieces:
                    piece.result()
                self._file.close()
            except OSError as error:
                self.refuse(OutOfResourcesError(error.strerror))
        if self.refusal:
            raise self.refusal

    def keep(self) -> StoredFile:
        key = new_key("images")
        self._store.adopt(key, self.path)
        return StoredFile(file_key=key, sha256=self._hash.hexdigest(), size=self.size)

    def discard(self) -> None:
        """Harmless after `keep`."""
        self._follower.shutdown(cancel_futures=True)
        if not self.refusal:
            with suppress(OSError):  # closing flushes, which fails again on a full disk
                self._file.close()
            with suppress(OSError):
                self.path.unlink()

    def refuse(self, refusal: NodeError) -> None:
        self.discard()
        self.refusal = refusal

    def _hand_over(self, end: int) -> None:
        self._file.flush()
        self._pieces.append(self._follower.submit(self._follow, self._followed, end - self._followed))
        self._followed = end

    def _follow(self, start: int, length: int) -> None:
        """Hashes and writes out behind the socket's back, so that the sync at the end has little left to do."""
        piece = os.pread(self._file.fileno(), length, start)
        if len(piece) != length:
            raise OSError(0, "The file is shorter than what was written")
        self._hash.update(piece)
        if length >= _PIECE_BYTES and hasattr(os, "posix_fadvise"):
            # On Linux this starts the write-out of dirty pages, and leaves them cached.
            os.posix_fadvise(self._file.fileno(), start, length, os.POSIX_FADV_DONTNEED)
