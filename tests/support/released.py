"""A backup that release 0.2.0 wrote, of generated images, at schema revision 0002.

It holds a job for each of `REASON_KINDS`, waiting deliveries, a user with an unused link, a token, and
one image that retention had put on record as deleted when the store went away.
"""

import tarfile
from pathlib import Path

REASON_KINDS = [  # of the jobs, by image
    *("ineligible", "duplicate", "conflict", "conflict", "ineligible"),
    *("requested", "quarantined", "cancelled", "unreadable", None),
]


def unpack_backup(folder):
    with tarfile.open(Path(__file__).with_name("backup-0.2.0.tar.xz")) as archive:
        for member in filter(tarfile.TarInfo.isfile, archive):
            (file := folder / member.name).parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(archive.extractfile(member).read())
    return folder / "backup"
