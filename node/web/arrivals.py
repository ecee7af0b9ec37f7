"""Streams the parts of an HTTP body into the intake, for STOW-RS and for uploads. Memory does not grow."""

from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from email.message import Message

import anyio
from fastapi import HTTPException, Request
from python_multipart import MultipartParser
from python_multipart.exceptions import FormParserError
from starlette.requests import ClientDisconnect

from node.dicom.header import peek_at_uids
from node.errors import NodeError
from node.flow.receive.intake import Intake, Origin
from node.flow.receive.spool import Spool
from node.flow.receive.transfers import Transfer
from node.records import Identity
from node.settings.model import NodeRole
from node.web.site import Site

MAX_PARTS = 10_000
MAX_BODY_MB = 65_536
_MAX_FIELD_BYTES = 1024
_TOO_LONG = "A request holds at most {:,} MB; send the objects in several"


class BrokenBodyError(NodeError):
    """The body was cut off, or is not in the form that its type states."""


class OtherStudyError(NodeError):
    """The object is not of the study that the address names."""


@dataclass(frozen=True, kw_only=True)
class Arrival:
    """What became of one object: it has either a study or an error."""

    file_name: str = ""
    identity: Identity | None = None
    study_id: int | None = None
    image_id: int | None = None
    error: NodeError | None = None


def media_type(content_type: str) -> Message:
    parsed = Message()
    parsed["content-type"] = content_type
    return parsed


async def receive_objects(
    request: Request,
    site: Site,
    origin: Origin,
    admit: Callable[[dict[str, str]], Intake],
    study_uid: str | None = None,
) -> list[Arrival]:
    """`admit` gets the form's fields so far, before each object, and may refuse by raising."""
    if NodeRole.RECEIVE not in site.settings.roles:
        raise HTTPException(409, "This node does not have the role `receive`")
    kind = media_type(request.headers.get("content-type", ""))
    if kind.get_content_maintype() == "multipart" and not kind.get_boundary():
        raise HTTPException(400, "The Content-Type names no boundary")
    max_mb = max(MAX_BODY_MB, 2 * site.settings.dicom.max_object_mb)
    if int(request.headers.get("content-length", 0)) > max_mb << 20:
        raise HTTPException(413, _TOO_LONG.format(max_mb), {"Connection": "close"})
    with (
        site.transfers.watching(origin.sender) as transfer,
        closing(_Body(origin, transfer, admit, study_uid)) as body,
    ):
        try:
            body.start(kind)
            # A thread is taken for each piece, and not for the wait: a slow sender must hold none.
            async for chunk in _chunks(request.stream(), site.settings.dicom.timeout_seconds, max_mb):
                await anyio.to_thread.run_sync(body.write, chunk, limiter=site.receiving)
            await anyio.to_thread.run_sync(body.end, limiter=site.receiving)
        except BrokenBodyError as error:
            body.break_off(error)
    arrivals = body.arrivals
    for cause in {str(each.error) for each in arrivals if each.error}:
        site.refusals.note(origin.address, origin.sender, cause)
    return arrivals


async def _chunks(stream: AsyncIterator[bytes], timeout_seconds: float, max_mb: int) -> AsyncIterator[bytes]:
    size = 0
    while size <= max_mb << 20:
        try:
            with anyio.fail_after(timeout_seconds):
                chunk = await anext(stream, None)
        except (TimeoutError, ClientDisconnect):
            raise BrokenBodyError("The transfer broke off") from None
        if chunk is None:
            return
        size += len(chunk)
        yield chunk
    raise BrokenBodyError(_TOO_LONG.format(max_mb))


@contextmanager
def _well_formed() -> Iterator[None]:
    try:
        yield
    except FormParserError:
        raise BrokenBodyError("The body is not a well-formed multipart message") from None


class _Body:
    """Its `_on` methods are the parser's callbacks. An object counts only once its end has been seen."""

    def __init__(
        self,
        origin: Origin,
        transfer: Transfer,
        admit: Callable[[dict[str, str]], Intake],
        study_uid: str | None,
    ) -> None:
        self._origin, self._transfer, self._admit, self._study_uid = origin, transfer, admit, study_uid
        self.arrivals: list[Arrival] = []
        self._fields: dict[str, str] = {}
        self._is_form, self._parts = False, 0
        self._parser: MultipartParser | None = None  # none for a bare file
        self._on_part_begin()

    def start(self, kind: Message) -> None:
        self._is_form = kind.get_content_subtype() == "form-data"
        if boundary := kind.get_boundary():
            with _well_formed():
                self._parser = MultipartParser(
                    boundary,
                    {
                        "on_part_begin": self._on_part_begin,
                        "on_header_field": self._on_header_field,
                        "on_header_value": self._on_header_value,
                        "on_header_end": self._on_header_end,
                        "on_headers_finished": self._on_headers_finished,
                        "on_part_data": self._on_part_data,
                        "on_part_end": self._on_part_end,
                    },
                )

    def write(self, chunk: bytes) -> None:
        if self._parser:
            with _well_formed():
                self._parser.write(chunk)
        else:
            if not self._parts:
                self._on_headers_finished()
            self._on_part_data(chunk, 0, len(chunk))

    def end(self) -> None:
        if not self._parser:
            self._on_part_end()
        elif self._spool or self._name or self._headers:
            raise BrokenBodyError("The body ends before its closing boundary")

    def break_off(self, error: BrokenBodyError) -> None:
        self.arrivals.append(Arrival(identity=_announced(self._spool) if self._spool else None, error=error))

    def close(self) -> None:
        if self._spool:
            self._spool.discard()

    def _on_part_begin(self) -> None:
        self._headers, self._name, self._value = Message(), b"", b""
        self._spool: Spool | None = None

    def _on_header_field(self, data: bytes, start: int, end: int) -> None:
        self._name += data[start:end]

    def _on_header_value(self, data: bytes, start: int, end: int) -> None:
        self._value += data[start:end]

    def _on_header_end(self) -> None:
        self._headers[self._name.decode()] = self._value.decode(errors="replace")
        self._name = self._value = b""

    def _on_headers_finished(self) -> None:
        self._parts += 1
        if self._parts > MAX_PARTS:
            raise BrokenBodyError(f"A request holds at most {MAX_PARTS:,} objects")
        if not self._is_form or self._headers.get_filename():
            self._intake = self._admit(self._fields)
            self._transfer.arriving = self._spool = self._intake.spool()

    def _on_part_data(self, data: bytes, start: int, end: int) -> None:
        if self._spool:
            self._spool.write(memoryview(data)[start:end])
        else:
            self._value = (self._value + data[start:end])[:_MAX_FIELD_BYTES]

    def _on_part_end(self) -> None:
        if self._spool:
            self.arrivals.append(self._accept(self._spool, self._headers.get_filename("")))
        else:
            name = self._headers.get_param("name", header="content-disposition")
            self._fields[str(name)] = self._value.decode(errors="replace")
        self._transfer.arriving = None
        self._on_part_begin()

    def _accept(self, spool: Spool, file_name: str) -> Arrival:
        announced = _announced(spool)
        try:
            if self._study_uid and announced and announced.study_uid not in ("", self._study_uid):
                spool.discard()
                raise OtherStudyError("The object is not of the study that the address names")
            receipt = self._intake.accept(spool, self._origin, announced=announced)
        except NodeError as error:
            return Arrival(file_name=file_name, identity=announced, error=error)
        self._transfer.carried(receipt.identity.study_uid)
        return Arrival(
            file_name=file_name,
            identity=receipt.identity,
            study_id=receipt.study_id,
            image_id=receipt.image_id,
        )


def _announced(spool: Spool) -> Identity | None:
    """The UIDs under which to answer for an object, even one that is damaged or was not stored."""
    uids = peek_at_uids(spool.head)
    if not uids.sop_instance:
        return None
    return Identity(sop_class_uid=uids.sop_class, sop_instance_uid=uids.sop_instance, study_uid=uids.study)
