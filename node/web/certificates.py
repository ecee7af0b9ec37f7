"""When the certificates that the settings name run out."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from node.settings.base import Tls
from node.settings.model import Settings


def certificate_expiries(settings: Settings) -> dict[str, datetime]:
    """By the key of the settings. A chain ends with its first certificate to expire, and a bundle of
    authorities with its last."""
    expiries = {}
    for key, file in _files(settings):
        from cryptography import x509  # slow to import, and many nodes have no TLS

        with suppress(OSError, ValueError):  # whatever uses the file says what is wrong with it
            dates = [each.not_valid_after_utc for each in x509.load_pem_x509_certificates(file.read_bytes())]
            expiries[key] = max(dates) if key.endswith(".ca") else min(dates)
    return expiries


def _files(settings: Settings) -> Iterator[tuple[str, Path]]:
    if settings.web.certificate:
        yield "web.certificate", settings.web.certificate
    sections: dict[str, Tls | None] = {
        "dicom": settings.dicom.tls,
        "cluster": settings.cluster.tls if settings.cluster else None,
        **{f"destinations.{each.name}": each.tls for each in settings.destinations},
    }
    for name, tls in sections.items():
        if tls:
            yield f"{name}.tls.certificate", tls.certificate
            yield f"{name}.tls.ca", tls.ca
