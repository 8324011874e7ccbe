"""One run of the benchmark: what was asked for, and what its workloads share."""

import sys
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, field
from typing import Any, TypeVar

T = TypeVar("T")

PROCESSES = 2  # For each side.


class Unavailable(Exception):
    """A peer cannot run on this machine."""


class Unfinished(Exception):
    """A side did not do the work that it was timed for."""


@dataclass
class Bench:
    server: str
    quick: bool
    rounds: int
    given_size: int | None
    peers: Sequence[str] | None  # None is all of them.
    only: str
    versions: dict[str, str] = field(default_factory=dict)
    remarks: list[str] = field(default_factory=list)
    closing: ExitStack = field(default_factory=ExitStack)
    _shared: dict[object, Any] = field(default_factory=dict)

    def size(self, full: int, *, quick: int) -> int:
        return self.given_size or (quick if self.quick else full)

    def wants(self, peer: str) -> bool:
        return self.peers is None or peer.split()[0] in self.peers

    def shared(self, make: Callable[["Bench"], AbstractContextManager[T]]) -> T:
        """Something that is slow to make. It lasts until the run ends."""
        if make not in self._shared:
            self._shared[make] = self.closing.enter_context(make(self))
        made: T = self._shared[make]
        return made

    def has_made(self, make: object) -> bool:
        return make in self._shared

    def remark(self, text: str) -> None:
        """Something that a reader of the figures must know."""
        if text not in self.remarks:
            self.remarks.append(text)
            say(text)


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def expect(found: object, wanted: object, what: str) -> None:
    if found != wanted:
        raise Unfinished(f"{what}: found {found}, not {wanted}.")
