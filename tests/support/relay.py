"""A slow or breaking cable between a sender and the node."""

import socket
import threading
import time
from contextlib import contextmanager, suppress


@contextmanager
def relay(port, *, cut_after=None, pause_after=None, resume=None):
    """Gives a port that passes one connection on. After so many bytes from the sender it cuts the
    connection, or lets only a byte through now and then until `resume` is set."""

    def pass_on(source, sink, limit):
        with suppress(OSError):
            while data := source.recv(min(limit, 65536) if limit else 65536):
                sink.sendall(data)
                if limit and not (limit := limit - len(data)):
                    if cut_after:
                        break
                    while not resume.is_set():
                        sink.sendall(source.recv(1))
                        time.sleep(0.1)
        for end in (source, sink):
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def serve():
        with (
            suppress(OSError),
            server.accept()[0] as sender,
            socket.create_connection(("127.0.0.1", port)) as node,
        ):
            threading.Thread(target=pass_on, args=(node, sender, None), daemon=True).start()
            pass_on(sender, node, cut_after or pause_after)

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=serve, daemon=True).start()
        yield server.getsockname()[1]
