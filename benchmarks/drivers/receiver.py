"""The other system: a loopback server that answers each call after 20 ms. It is down at /down."""

import asyncio
import re
import threading
import time

from benchmarks.harness.programs import LOOPBACK, until

_DELAY_SECONDS = 0.02
_ANSWER = b"HTTP/1.1 %b\r\nContent-Type: application/json\r\nContent-Length: 2\r\n\r\n{}"
_LENGTH = re.compile(rb"content-length: (\d+)", re.IGNORECASE)

_arrivals: dict[bytes, float] = {}  # By body, so that a repeat does not count.


class _Connection(asyncio.Protocol):
    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        assert isinstance(transport, asyncio.Transport)
        self._write, self._unread = transport.write, b""

    def data_received(self, data: bytes) -> None:
        self._unread += data
        head, _, body = self._unread.partition(b"\r\n\r\n")
        if body and (length := _LENGTH.search(head)) and len(body) == int(length[1]):
            self._unread = b""
            _arrivals.setdefault(body, time.perf_counter())
            status = b"503 Service Unavailable" if head.startswith(b"POST /down") else b"200 OK"
            asyncio.get_running_loop().call_later(_DELAY_SECONDS, self._write, _ANSWER % status)


def listen() -> str:
    loop = asyncio.new_event_loop()
    server = loop.run_until_complete(loop.create_server(_Connection, LOOPBACK, 0, backlog=1024))
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return f"http://{LOOPBACK}:{server.sockets[0].getsockname()[1]}/"


def rate(count: int) -> float:
    """Calls a second, once this many have come. The first tenth is left out, while the senders wake up."""
    until(lambda: len(_arrivals) >= count, f"{count} deliveries", pause=0.05)
    times = list(_arrivals.values())[count // 10 :]
    _arrivals.clear()
    return len(times) / (times[-1] - times[0] + _DELAY_SECONDS)
