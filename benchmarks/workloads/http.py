"""The lifecycle over HTTP: as fast as it goes, and on an idle server."""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from functools import partial
from statistics import quantiles

from benchmarks.flows import STEPS
from benchmarks.harness.bench import Bench, expect
from benchmarks.harness.client import Client, connections
from benchmarks.harness.results import Result
from benchmarks.harness.rounds import Round, race, seconds
from benchmarks.sides import flowable, waypost

Server = waypost.Server | flowable.Server

CONNECTIONS = 8
_IDLE_SECONDS = 0.02


def throughput(bench: Bench) -> Iterator[Result]:
    """The lifecycle over HTTP, on 8 connections"""
    count = bench.size(2000, quick=400)
    return duel(bench, lambda server: {f"{CONNECTIONS} connections": rate(server, count)}, "lifecycles/s")


def latency(bench: Bench) -> Iterator[Result]:
    """One event over HTTP on an idle server, until the answer shows its new state"""
    return duel(bench, partial(_percentiles, count=bench.size(400, quick=100)), "ms")


def duel(
    bench: Bench,
    measure: Callable[[Server], dict[str, float]],
    unit: str,
    warming: Callable[[Server], object] = lambda server: rate(server, 200),
) -> Iterator[Result]:
    """Waypost against Flowable, whose JVM needs far longer to warm up."""

    @contextmanager
    def side(opening: AbstractContextManager[Server], warm_seconds: float) -> Iterator[Round]:
        with opening as server:
            warm(partial(warming, server), warm_seconds)
            yield partial(measure, server)

    peers = {"flowable": side(flowable.server(bench), flowable.warm_seconds(bench))}
    return race(bench, side(waypost.server(bench), 2), peers, unit, target=2)


def warm(work: Callable[[], object], duration: float) -> None:
    deadline = time.monotonic() + duration
    while time.monotonic() < deadline:
        work()


def rate(server: Server, count: int) -> float:
    """All are started, then each gets its events. Finding their addresses in between is not timed."""
    server.database.analyze()
    with connections(server.connect, CONNECTIONS) as pool, server.database.gaining(server.ended_sql, count):
        began = time.perf_counter()
        started = pool.map(server.start, ["Lifecycle"] * count)
        starting = time.perf_counter() - began
        return count / (starting + seconds(pool.map, partial(_finish, server), server.addresses(started)))


def _finish(server: Server, client: Client, address: str) -> None:
    for step in STEPS:
        server.send(client, address, step)


def _percentiles(server: Server, count: int) -> dict[str, float]:
    with closing(server.connect()) as client:
        addresses = server.addresses([server.start(client, "Lifecycle") for _ in range(max(count, 2))])
        cuts = quantiles(
            [_delay(server, client, address) for address in addresses], n=100, method="inclusive"
        )
    return {"p50": cuts[49], "p99": cuts[98]}


def _delay(server: Server, client: Client, address: str) -> float:
    time.sleep(_IDLE_SECONDS)
    return 1000 * seconds(lambda: expect(server.send(client, address, 0), "step1", "The new state"))
