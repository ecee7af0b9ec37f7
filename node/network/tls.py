"""TLS in which each end proves itself to the other (PS3.15 B.12: TLS 1.2 or later)."""

import ssl

from node.settings.base import SettingsError, Tls


def tls_context(tls: Tls, *, server: bool) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER if server else ssl.PROTOCOL_TLS_CLIENT)
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    context.verify_mode = ssl.CERT_REQUIRED
    try:
        context.load_verify_locations(tls.ca)
        context.load_cert_chain(tls.certificate, tls.key, password="")  # never stop to prompt
    except OSError as error:
        raise SettingsError(
            f"tls: {tls.certificate}, {tls.key} and {tls.ca} must be readable PEM files, and the key must "
            f"be the certificate's own, without a passphrase ({error})"
        ) from None
    return context
