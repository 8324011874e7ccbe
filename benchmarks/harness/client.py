"""A keep-alive HTTP client. It shares the cores with the server, so it does as little as it can."""

import json
import socket
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from typing import Any, TypeVar

from benchmarks.harness.bench import Unfinished
from benchmarks.harness.programs import LOOPBACK

T = TypeVar("T")
R = TypeVar("R")

_TIMEOUT_SECONDS = 900


class Client:
    def __init__(self, port: int, headers: str = "") -> None:
        self._socket = socket.create_connection((LOOPBACK, port), _TIMEOUT_SECONDS)
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._answers = self._socket.makefile("rb")
        self._headers = f"Host: {LOOPBACK}:{port}\r\n{headers}"

    def close(self) -> None:
        self._answers.close()
        self._socket.close()

    def call(self, method: str, path: str, body: object = None, headers: str = "") -> Any:
        content = b"" if body is None else json.dumps(body).encode()
        return self._exchange(method, path, content, f"Content-Type: application/json\r\n{headers}")

    def upload(self, path: str, filename: str, content: str) -> Any:
        part = f'Content-Disposition: form-data; name="file"; filename="{filename}"\r\n\r\n{content}'
        form = f"--end-of-file\r\n{part}\r\n--end-of-file--\r\n".encode()
        return self._exchange(
            "POST", path, form, "Content-Type: multipart/form-data; boundary=end-of-file\r\n"
        )

    def _exchange(self, method: str, path: str, content: bytes, headers: str) -> Any:
        head = f"{method} {path} HTTP/1.1\r\n{self._headers}{headers}Content-Length: {len(content)}\r\n\r\n"
        self._socket.sendall(head.encode() + content)
        status, body = self._answers.readline(), self._read_body()
        if not status.startswith(b"HTTP/1.1 2"):
            raise Unfinished(f"{method} {path} was answered {status!r}: {body[:500]!r}")
        return json.loads(body) if body else None

    def _read_body(self) -> bytes:
        length, chunked = 0, False
        while header := self._answers.readline().rstrip().lower():
            if header.startswith(b"content-length:"):
                length = int(header.partition(b":")[2])
            chunked |= header == b"transfer-encoding: chunked"
        return b"".join(self._read_chunks()) if chunked else self._answers.read(length)

    def _read_chunks(self) -> Iterator[bytes]:
        while size := int(self._answers.readline(), 16):
            yield self._answers.read(size + 2)[:-2]
        self._answers.readline()


class Connections:
    def __init__(self, clients: Sequence[Client]) -> None:
        self.clients = clients

    def map(self, work: Callable[[Client, T], R], items: Sequence[T]) -> list[R]:
        """Each connection takes the next item as soon as it is free. The results are in no order."""
        left = iter(items)
        with ThreadPoolExecutor(len(self.clients)) as threads:
            shares = threads.map(lambda client: [work(client, item) for item in left], self.clients)
            return [result for share in shares for result in share]


@contextmanager
def connections(connect: Callable[[], Client], count: int) -> Iterator[Connections]:
    with ExitStack() as stack:
        yield Connections([stack.enter_context(closing(connect())) for _ in range(count)])
