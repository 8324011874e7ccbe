"""Installations of Waypost that have a past."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from benchmarks.harness.bench import Bench, say
from benchmarks.sides.waypost import Installation, installation


class Pair(NamedTuple):
    """The large one holds all the rows of the small one, under the same ids."""

    small: Installation
    large: Installation


def size(installed: Installation) -> int:
    return int(installed.database.run("SELECT count(*) FROM processes_request"))


@contextmanager
def busy(bench: Bench) -> Iterator[Pair]:
    """10,000 and 1,000,000 requests of every kind, with ten audit entries each."""
    large = bench.size(1_000_000, quick=20_000)
    with _pair(bench, "sample_of_everything", min(10_000, large // 10), large) as pair:
        yield pair


@contextmanager
def waiting(bench: Bench) -> Iterator[Pair]:
    """1,000 and 1,000,000 requests that all wait."""
    with _pair(bench, "sample_of_waiting", 1000, bench.size(1_000_000, quick=100_000)) as pair:
        yield pair


@contextmanager
def _pair(bench: Bench, sample: str, few: int, many: int) -> Iterator[Pair]:
    say(f"  writing {many:,} requests")
    with installation(bench) as small:
        with small.crew("history") as writer:
            writer.first(sample)
            writer.first("grow", few)
        with installation(bench, like=small) as large:
            with large.crew("history") as writer:
                writer.first("grow", many)
            yield Pair(small, large)
