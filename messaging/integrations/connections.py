"""Keep-alive connections on which a whole exchange has one deadline."""

import io
import selectors
import socket
import ssl
import threading
from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from http.client import HTTPConnection
from time import monotonic
from typing import Any, NamedTuple

from messaging.integrations.addresses import is_link_local

# A server that closes an idle connection just as we use it would leave the outcome unknown. Servers keep
# them for a few seconds at least, so we give them up first.
MAX_IDLE_SECONDS = 1.0

_Selector = getattr(selectors, "PollSelector", selectors.SelectSelector)


class Origin(NamedTuple):
    host: str
    port: int
    tls: bool


class NotConnected(Exception):
    """Nothing has been sent."""


class LinkLocal(Exception):
    """The host resolves to an address that is refused."""


def _left(deadline: float) -> float:
    if (seconds := deadline - monotonic()) <= 0:
        raise TimeoutError("timed out")
    return seconds


class _Wire:
    """A socket for `http.client`. A plain timeout starts again with each byte; this one runs down."""

    def __init__(self, sock: socket.socket) -> None:
        self.socket = sock
        self.deadline = 0.0
        self._unsent = b""

    def ready(self) -> socket.socket:
        self.socket.settimeout(_left(self.deadline))
        return self.socket

    def sendall(self, data: bytes) -> None:
        # Head and body leave together. A server with a full accept queue resets a connection whose second
        # packet overtakes the first, and the outcome would be unknown.
        self._unsent += data

    def makefile(self, mode: str) -> io.BufferedReader:
        unsent, self._unsent = memoryview(self._unsent), b""
        while unsent:
            unsent = unsent[self.ready().send(unsent) :]
        return io.BufferedReader(_Reader(self))

    def close(self) -> None:
        """`http.client` closes before it has read a last answer's body. The pool closes the socket after."""


class _Reader(io.RawIOBase):
    def __init__(self, wire: _Wire) -> None:
        self._wire = wire

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return self._wire.ready().recv_into(buffer)


class Connection(HTTPConnection):
    auto_open = 0

    def __init__(self, origin: Origin, deadline: float) -> None:
        super().__init__(origin.host, origin.port)
        self.default_port = 443 if origin.tls else 80
        self.wire = self.sock = _Wire(_open(origin, deadline))
        self.idle_since = 0.0

    def is_fresh(self) -> bool:
        """Recently used, and not hung up on: an idle connection has nothing to read."""
        with _Selector() as selector:
            selector.register(self.wire.socket, selectors.EVENT_READ)
            return monotonic() - self.idle_since < MAX_IDLE_SECONDS and not selector.select(0)

    def hang_up(self) -> None:
        self.close()
        self.wire.socket.close()


def _open(origin: Origin, deadline: float) -> socket.socket:
    sock = _connect(permitted_addresses(origin), deadline)
    try:
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        sock.settimeout(_left(deadline))
        return _tls().wrap_socket(sock, server_hostname=origin.host) if origin.tls else sock
    except OSError:
        sock.close()
        raise


def permitted_addresses(origin: Origin) -> list[tuple[str, int]]:
    """Resolve once, so that the address that is checked is the one that is used."""
    found = socket.getaddrinfo(origin.host, origin.port, type=socket.SOCK_STREAM)
    hosts = [str(address[0]) for *_, address in found]
    if permitted := [(host, origin.port) for host in hosts if not is_link_local(host)]:
        return permitted
    raise LinkLocal(f"{origin.host} is a link-local address, which is refused.")


def _connect(addresses: list[tuple[str, int]], deadline: float) -> socket.socket:
    first, *others = addresses
    try:
        return socket.create_connection(first, _left(deadline) / len(addresses))
    except OSError:
        if not others:
            raise
    return _connect(others, deadline)


@cache
def _tls() -> ssl.SSLContext:
    return ssl.create_default_context()


class Pool:
    def __init__(self) -> None:
        self._idle: defaultdict[Origin, deque[Connection]] = defaultdict(deque)
        self._lock = threading.Lock()

    @contextmanager
    def connection(self, origin: Origin, deadline: float) -> Iterator[Connection]:
        """Lend a connection. It is kept only if the block ends without an error, having read its answer."""
        try:
            _left(deadline)
            connection = self._reuse(origin) or Connection(origin, deadline)
        except OSError as error:
            raise NotConnected(f"Could not connect to {origin.host}:{origin.port}: {error}.") from None
        connection.wire.deadline = deadline
        try:
            yield connection
        except BaseException:
            connection.hang_up()
            raise
        self._keep(origin, connection)

    def prune(self, idle_seconds: float) -> None:
        """Hang up on idle connections, each of which may be occupying one of its server's threads."""
        with self._lock:
            for idle in self._idle.values():
                while idle and monotonic() - idle[0].idle_since >= idle_seconds:
                    idle.popleft().hang_up()

    def _reuse(self, origin: Origin) -> Connection | None:
        while connection := self._take(origin):
            if connection.is_fresh():
                return connection
            connection.hang_up()
        return None

    def _take(self, origin: Origin) -> Connection | None:
        with self._lock:
            return idle.popleft() if (idle := self._idle[origin]) else None

    def _keep(self, origin: Origin, connection: Connection) -> None:
        if connection.sock is None:
            connection.hang_up()
            return
        with self._lock:
            connection.idle_since = monotonic()
            self._idle[origin].append(connection)
