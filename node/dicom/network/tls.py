"""TLS in which each end proves itself to the other (PS3.15 B.12: TLS 1.2 or later)."""

import ssl
from pathlib import Path

from node.settings.base import SettingsError, Tls


def tls_context(tls: Tls, *, server: bool) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER if server else ssl.PROTOCOL_TLS_CLIENT)
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    context.verify_mode = ssl.CERT_REQUIRED
    return load_pem_files(context, "tls", tls.certificate, tls.key, tls.ca)


def load_pem_files(
    context: ssl.SSLContext, section: str, certificate: Path, key: Path, ca: Path | None = None
) -> ssl.SSLContext:
    try:
        if ca:
            context.load_verify_locations(ca)
        context.load_cert_chain(certificate, key, password="")  # never stop to prompt
    except OSError as error:
        files = f"{certificate}, {key} and {ca}" if ca else f"{certificate} and {key}"
        raise SettingsError(
            f"{section}: {files} must be readable PEM files, and the key must be the certificate's own, "
            f"without a passphrase ({error})"
        ) from None
    return context
