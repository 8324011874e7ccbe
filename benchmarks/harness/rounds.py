"""Timing sides in alternating rounds, so that a slow minute of the machine hits them all."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack

from benchmarks.harness.bench import Bench, Unavailable, say
from benchmarks.harness.results import Result

OURS = "waypost"

Round = Callable[[], Mapping[str, float]]  # Does the work once, and gives a figure for each case.
Side = AbstractContextManager[Round]
Samples = dict[str, list[float]]


def seconds(work: Callable[..., object], *arguments: object) -> float:
    began = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - began


def alternate(bench: Bench, sides: Mapping[str, Side]) -> dict[str, Samples]:
    with ExitStack() as stack:
        ready = {}
        for name, side in sides.items():
            say(f"  preparing {name}")
            try:
                ready[name] = stack.enter_context(side)
            except Unavailable as reason:
                bench.remark(f"Skipped {name}: {reason}")
        samples: dict[str, Samples] = {name: {} for name in ready}
        for number in range(bench.rounds):
            say(f"  round {number + 1} of {bench.rounds}")
            for name in reversed(ready) if number % 2 else ready:
                for case, figure in ready[name]().items():
                    samples[name].setdefault(case, []).append(figure)
        return samples


def race(bench: Bench, ours: Side, peers: Mapping[str, Side], unit: str, target: float) -> Iterator[Result]:
    """Waypost against each peer that was asked for and can run here."""
    samples = alternate(
        bench, {OURS: ours} | {name: side for name, side in peers.items() if bench.wants(name)}
    )
    for case, figures in samples.pop(OURS).items():
        rivals = {peer: theirs[case] for peer, theirs in samples.items() if case in theirs}
        if not rivals:
            yield Result(case, unit, figures)
        for peer, theirs in rivals.items():
            yield Result(case, unit, figures, peer, theirs, target)


def against_itself(
    bench: Bench, large: Side, small: Side, peer: str, unit: str, target: float
) -> Iterator[Result]:
    """Waypost at a large size, with Waypost at a small one as its peer."""
    samples = alternate(bench, {peer: small, OURS: large})
    for case, figures in samples[OURS].items():
        yield Result(case, unit, figures, peer, samples[peer][case], target)
