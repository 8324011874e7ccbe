"""A crew is a few processes that have imported one driver, and call its functions when told to."""

import importlib
import subprocess
import sys
import traceback
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from typing import Any

from benchmarks.harness.bench import Unfinished
from benchmarks.harness.programs import ROOT, environment, stop

_LONGEST_CALL_SECONDS = 1800


class Crew:
    def __init__(self, members: Sequence[Connection]) -> None:
        self._members = members

    def __len__(self) -> int:
        return len(self._members)

    def first(self, function: str, *arguments: object) -> Any:
        return Crew(self._members[:1]).each(function, *arguments)[0]

    def each(self, function: str, *arguments: object) -> list[Any]:
        """Call it in all members at once."""
        for member in self._members:
            member.send((function, arguments))
        return [_answer(member, function) for member in self._members]


def _answer(member: Connection, function: str) -> Any:
    if not member.poll(_LONGEST_CALL_SECONDS):
        raise Unfinished(f"`{function}` did not return.")
    try:
        return member.recv()
    except (EOFError, ConnectionError):
        raise Unfinished(f"`{function}` failed with the error above.") from None


@contextmanager
def crew(
    driver: str, size: int, settings: Mapping[str, str], python: str | Path = sys.executable
) -> Iterator[Crew]:
    with ExitStack() as stack:
        members = []
        for _ in range(size):
            near, far = Pipe()
            with far:
                command = [python, "-m", __name__, f"benchmarks.drivers.{driver}", str(far.fileno())]
                process = subprocess.Popen(
                    command, cwd=ROOT, env=environment(settings), stdout=sys.stderr, pass_fds=[far.fileno()]
                )
            members.append(stack.enter_context(near))
            stack.callback(stop, process)
        yield Crew(members)


def _serve(driver: str, line: Connection) -> None:
    try:
        module = importlib.import_module(driver)
        while True:
            function, arguments = line.recv()
            line.send(getattr(module, function)(*arguments))
    except Exception:
        traceback.print_exc()
        line.close()  # This reports the failure, whatever threads live on.


if __name__ == "__main__":
    _serve(sys.argv[1], Connection(int(sys.argv[2])))
