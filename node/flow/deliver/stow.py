"""Delivery by STOW-RS (PS3.18 10.5). The stored bytes go out as they are, and the answer is read per instance."""

import ssl
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC
from email.utils import parsedate_to_datetime
from uuid import uuid4

import httpx

from node.dicom.network.association import PeerError
from node.dicom.network.tls import tls_context
from node.flow.deliver.channel import Answer, BusyError, NotNowError, Send, answer_to
from node.settings.base import read_secret
from node.settings.peers import Destination
from node.state.database.transaction import utc_now

_STORED, _FAILED, _FAILURE_REASON = "00081199", "00081198", "00081197"
_ABOUT_THE_OBJECT = {200, 202, 400, 409, 413, 415, 422, 500}
_PERHAPS_ABOUT_IT = {403, 408, 502, 503, 504, 507}  # any other status is about the server or the token
_MAX_RETRY_AFTER_SECONDS = 600  # a mistaken answer must not hold results back for a day


@contextmanager
def web_client(destination: Destination) -> Iterator[httpx.Client]:
    token = read_secret(destination.token_env, destination.token_file)
    tls = tls_context(destination.tls, server=False) if destination.tls else ssl.create_default_context()
    with (
        _explained(destination),
        httpx.Client(
            base_url=str(destination.url).rstrip("/").removesuffix("/studies"),
            headers={"Accept": "application/dicom+json"}
            | ({"Authorization": f"Bearer {token}"} if token else {}),
            verify=tls,
            timeout=destination.timeout_seconds,
            trust_env=False,  # results never take a detour through a proxy that the shell happened to name
        ) as client,
    ):
        yield client


@contextmanager
def _explained(destination: Destination) -> Iterator[None]:
    try:
        yield
    except httpx.LocalProtocolError:  # its text would quote the token
        raise PeerError("The token holds characters that HTTP does not allow") from None
    except (httpx.ConnectError, httpx.ConnectTimeout) as error:
        raise PeerError(f"Cannot reach {destination.url}: {str(error) or type(error).__name__}") from None
    except httpx.HTTPError as error:
        raise NotNowError(f"{destination.url} broke off: {str(error) or type(error).__name__}") from None


@contextmanager
def stow_channel(destination: Destination) -> Iterator[Send]:
    with web_client(destination) as client:

        def send(_sop_class: str, data: bytes) -> Answer:
            boundary = uuid4().hex
            start = f"--{boundary}\r\nContent-Type: application/dicom\r\n\r\n".encode()
            kind = f'multipart/related; type="application/dicom"; boundary={boundary}'
            body = b"".join([start, data, f"\r\n--{boundary}--\r\n".encode()])
            with _explained(destination):
                return _read_answer(client.post("studies", content=body, headers={"Content-Type": kind}))

        yield send


def _read_answer(response: httpx.Response) -> Answer:
    text = f"HTTP {response.status_code}"
    if response.status_code not in _ABOUT_THE_OBJECT:
        text = f"{text} {httpx.codes.get_reason_phrase(response.status_code)}"
        if seconds := _retry_after(response.headers.get("Retry-After", "")):
            raise BusyError(text, seconds)
        raise (NotNowError if response.status_code in _PERHAPS_ABOUT_IT else PeerError)(text)
    try:
        body = response.json()
        body = body[0] if isinstance(body, list) else body
        if failed := body.get(_FAILED, {}).get("Value"):
            return answer_to(int(failed[0][_FAILURE_REASON]["Value"][0]), is_failure=True)
        stored = bool(body[_STORED]["Value"])
    except (ValueError, LookupError, TypeError, AttributeError):
        stored = False  # a proxy's sign-in page says 200 too
    taken = stored and response.is_success
    return Answer(taken, text if taken else f"{text}, without a receipt for the object")


def _retry_after(value: str) -> float:
    """Seconds, or a date (RFC 9110 10.2.3). Zero if it is neither."""
    seconds = 0.0
    with suppress(ValueError, OverflowError):
        if value.isdigit():
            seconds = float(value)
        else:
            moment = parsedate_to_datetime(value)
            seconds = (moment.replace(tzinfo=moment.tzinfo or UTC) - utc_now()).total_seconds()
    return min(max(seconds, 0), _MAX_RETRY_AFTER_SECONDS)
