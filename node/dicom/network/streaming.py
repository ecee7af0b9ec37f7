"""Streams C-STORE data from the socket into a sink (PS3.8 9.3.5, E.2).

Left alone, pynetdicom reads 4 kB at a time, copies each fragment six times, holds the whole object in
memory and believes any PDU length. This replaces its one method that reads a PDU. Commands, other
messages and the state machine stay pynetdicom's.
"""

import struct
from collections.abc import Callable
from io import BytesIO

from pynetdicom.association import Association
from pynetdicom.dimse_messages import C_STORE_RQ
from pynetdicom.pdu_primitives import P_DATA

from node.dicom.network.receiver import Sink
from node.dicom.network.titles import Titles, mend_titles

BUFFER_BYTES = 512 * 1024  # each system call means waiting for the interpreter again, so they are few
MAX_MESSAGE_BYTES = 4 << 20  # anything but an object's data; an association request is some 20 kB
_ASSOCIATE_RQ, _P_DATA_TF, _IS_COMMAND, _IS_LAST = 0x01, 0x04, 0b01, 0b10
_TRANSFERRING, _CONNECTION_CLOSED, _INVALID_PDU = "Sta6", "Evt17", "Evt19"


class StreamedData(BytesIO):
    """Stands in a C-STORE request where pynetdicom expects the data."""

    def __init__(self, sink: Sink) -> None:
        super().__init__()
        self.sink = sink


class PduReader:
    def __init__(
        self,
        association: Association,
        start_object: Callable[[C_STORE_RQ], Sink],
        on_bad_request: Callable[[], None],
    ) -> None:
        self.titles, self._on_bad_request = Titles(), on_bad_request
        self._dul, self._dimse, self._start_object = association.dul, association.dimse, start_object
        self._socket = association.dul.socket.socket  # type: ignore[union-attr]
        self._buffer = memoryview(bytearray(BUFFER_BYTES))
        self._unread = self._buffer[:0]
        self._message_bytes = 0
        vars(self._dul)["_read_pdu_data"] = self._read_pdus

    def _read_pdus(self) -> None:
        """Stays with an object until it ends, as pynetdicom would sleep a millisecond after each PDU.
        Leaves nothing in the buffer, since pynetdicom calls again only when the socket has more."""
        dul = self._dul
        try:
            self._read_pdu()
            while self._unread or (
                self._streamed and dul.event_queue.empty() and dul.to_provider_queue.empty()
            ):
                self._read_pdu()
        except OSError:
            dul.event_queue.put(_CONNECTION_CLOSED)
        except Exception:  # whatever the peer sent in place of DICOM ends this association alone
            self._unread = self._buffer[:0]
            dul.event_queue.put(_INVALID_PDU)

    @property
    def _streamed(self) -> StreamedData | None:
        data = getattr(self._dimse.message, "data_set", None)
        return data if isinstance(data, StreamedData) else None

    def _read_pdu(self) -> None:
        head = self._read(6)
        kind, _, length = struct.unpack(">BBL", head)
        if kind == _P_DATA_TF and self._dul.state_machine.current_state == _TRANSFERRING:
            while length:
                length -= self._read_fragment(length)
        else:
            data = head + self._read(length)
            if kind == _ASSOCIATE_RQ:
                self.titles = mend_titles(data)
            try:
                pdu, event = self._dul._decode_pdu(data)
            except Exception:
                if kind == _ASSOCIATE_RQ:
                    self._on_bad_request()
                raise
            self._dul._recv_pdu.put(pdu)
            self._dul.event_queue.put(event)

    def _read_fragment(self, left_in_pdu: int) -> int:
        length, context_id, flags = struct.unpack(">LBB", self._read(6))
        if not 2 <= length <= left_in_pdu - 4:
            raise ValueError("a fragment overruns its PDU")
        if data := self._streamed:
            if flags & _IS_COMMAND:
                raise ValueError("a command inside an object")
            self._copy(length - 2, data.sink.write)
            if flags & _IS_LAST:
                self._pass_on(context_id, bytes([flags]))
        else:
            self._pass_on(context_id, bytes([flags]) + self._read(length - 2))
            if isinstance(message := self._dimse.message, C_STORE_RQ):  # its command is now complete
                message.data_set = StreamedData(self._start_object(message))
        return length + 4

    def _pass_on(self, context_id: int, fragment: bytes) -> None:
        self._message_bytes += len(fragment)
        if self._message_bytes > MAX_MESSAGE_BYTES or self._dimse.msg_queue.qsize() > 16:
            raise ValueError("too long a message, or too many without waiting for an answer")
        primitive = P_DATA()
        primitive.presentation_data_value_list.append((context_id, fragment))
        self._dimse.receive_primitive(primitive)
        if self._dimse.message is None:
            self._message_bytes = 0

    def _read(self, count: int) -> bytearray:
        if count > MAX_MESSAGE_BYTES:
            raise ValueError("too long a message")
        data = bytearray()
        self._copy(count, data.__iadd__)
        return data

    def _copy(self, count: int, write: Callable[[memoryview], object]) -> None:
        while count:
            if not self._unread:
                self._unread = self._buffer[: self._socket.recv_into(self._buffer)]  # type: ignore[union-attr]
                if not self._unread:
                    raise ConnectionResetError
                self._dul._idle_timer.restart()  # a slow sender is not an idle one
            piece, self._unread = self._unread[:count], self._unread[count:]
            write(piece)
            count -= len(piece)
