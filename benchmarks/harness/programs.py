"""Starting and stopping the programs that are timed."""

import os
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from benchmarks.harness.bench import Unfinished

ROOT = Path(__file__).resolve().parents[2]
LOOPBACK = "127.0.0.1"

# Nothing else is passed on, so that no setting of the user's points a side at a real system.
_INHERITED = ("PATH", "HOME", "LANG", "LC_ALL", "TMPDIR", "JAVA_HOME", "PGPASSWORD", "PGPASSFILE")
_GRACE_SECONDS = 30


def environment(settings: Mapping[str, str]) -> dict[str, str]:
    return {name: os.environ[name] for name in _INHERITED if name in os.environ} | dict(settings)


def free_port() -> int:
    with socket.create_server((LOOPBACK, 0)) as probe:
        return int(probe.getsockname()[1])


def until(ready: Callable[[], object], what: str, *, pause: float = 0.005, seconds: float = 300) -> None:
    deadline = time.monotonic() + seconds
    while not ready():
        if time.monotonic() > deadline:
            raise Unfinished(f"Waited {seconds:.0f} s for {what}.")
        time.sleep(pause)


@dataclass(frozen=True)
class Program:
    process: subprocess.Popen[bytes]
    log: Path

    def await_port(self, port: int) -> None:
        until(lambda: self._listens(port), f"port {port}", pause=0.1)

    def _listens(self, port: int) -> bool:
        if self.process.poll() is not None:
            raise Unfinished(f"A server ended as it started:\n{self.log.read_text()[-3000:]}")
        with socket.socket() as probe:
            return probe.connect_ex((LOOPBACK, port)) == 0


@contextmanager
def running(command: Sequence[str | Path], settings: Mapping[str, str]) -> Iterator[Program]:
    with tempfile.NamedTemporaryFile(prefix="waypost-bench-") as log:
        process = subprocess.Popen(command, cwd=ROOT, env=environment(settings), stdout=log, stderr=log)
        try:
            yield Program(process, Path(log.name))
        finally:
            stop(process)


def stop(process: subprocess.Popen[bytes]) -> None:
    process.terminate()
    try:
        process.wait(_GRACE_SECONDS)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()
