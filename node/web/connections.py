"""HTTP connections that cannot shut others out: uvicorn alone waits for ever on a silent or slow client."""

import asyncio
from typing import Any, cast

from uvicorn.protocols.http.h11_impl import H11Protocol

MAX_CONNECTIONS = 500
HEAD_SECONDS = 10  # for a request's line and headers
MIN_BYTES_PER_SECOND = 1000  # of a body


class Connection(H11Protocol):
    def __init__(self, *arguments: Any, body_seconds: float, **options: Any) -> None:
        """A body's speed is judged over `body_seconds` at a time."""
        super().__init__(*arguments, **options)
        self._body_seconds = body_seconds
        self._timer: asyncio.TimerHandle | None = None
        self._bytes, self._since = 0, self.loop.time()
        self._was_held_up = False  # by the node, whose slowness is not the client's

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._watch(HEAD_SECONDS)
        if len(self.connections) > MAX_CONNECTIONS:
            others = [each for each in cast(set[Connection], self.connections) if each is not self]
            waiting = [each for each in others if each._waits_for_client()]
            min(waiting, key=Connection._speed, default=self)._drop()

    def connection_lost(self, exc: Exception | None) -> None:
        if self._timer:
            self._timer.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        self._bytes += len(data)
        super().data_received(data)
        self._was_held_up |= self.flow.read_paused

    def handle_events(self) -> None:
        earlier = self.cycle
        super().handle_events()
        if self.cycle is not earlier:
            self._watch(self._body_seconds)

    def on_response_complete(self) -> None:
        self._watch(HEAD_SECONDS)
        super().on_response_complete()

    def _has_request(self) -> bool:
        return self.cycle is not None and not self.cycle.response_complete

    def _waits_for_client(self) -> bool:
        is_reading = self._has_request() and self.cycle.more_body and not self.flow.read_paused
        return not self._has_request() or is_reading or self.flow.write_paused

    def _speed(self) -> float:
        """With a head start, so that one who has just come is not the slowest."""
        return (self._bytes + MIN_BYTES_PER_SECOND) / max(self.loop.time() - self._since, 1e-3)

    def _watch(self, seconds: float) -> None:
        if self._timer:
            self._timer.cancel()
        self._bytes, self._since, self._was_held_up = 0, self.loop.time(), self.flow.read_paused
        self._timer = self.loop.call_later(seconds, self._judge)

    def _judge(self) -> None:
        if not self._has_request():
            self.transport.close()  # what is left of an answer still goes out
        elif self.cycle.more_body and not self._was_held_up and self._speed() < MIN_BYTES_PER_SECOND:
            self._drop()
        else:
            self._watch(self._body_seconds)

    def _drop(self) -> None:
        self.connections.discard(self)
        self.transport.abort()
