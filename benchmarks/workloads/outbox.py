"""A backlog of deliveries to a slow receiver, timed at the receiver. Filling the backlog is not timed."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from benchmarks.flows import CALLS_AT_ONCE
from benchmarks.harness.bench import PROCESSES, Bench, Unavailable
from benchmarks.harness.crews import Crew, crew
from benchmarks.harness.programs import LOOPBACK, free_port, running, until
from benchmarks.harness.results import Result
from benchmarks.harness.rounds import Round, race
from benchmarks.sides import libraries, waypost

_CASE = f"{PROCESSES} workers, {CALLS_AT_ONCE} calls each"
_UNSETTLED = "SELECT count(*) FROM messaging_outboxmessage WHERE status != 'DELIVERED' OR unreported"
_WORKERS = "SELECT count(*) FROM processes_heartbeat"
_WARMING = 200


@dataclass(frozen=True)
class Receiver:
    crew: Crew
    url: str

    def rate(self, sender: Crew, count: int) -> float:
        sender.first("hold", self.url, count, PROCESSES)
        sender.first("release")
        return float(self.crew.first("rate", count))


def run(bench: Bench) -> Iterator[Result]:
    """Deliveries to a loopback receiver that takes 20 ms"""
    count = bench.size(10_000, quick=2000)
    with crew("receiver", 1, {}) as listener:
        receiver = Receiver(listener, listener.first("listen"))
        peers = {"celery": _celery(bench, receiver, count)}
        yield from race(bench, _waypost(bench, receiver, count), peers, "deliveries/s", target=2)


@contextmanager
def _waypost(bench: Bench, receiver: Receiver, count: int) -> Iterator[Round]:
    def rate(number: int) -> float:
        measured = receiver.rate(sender, number)
        until(lambda: not installed.database.run(_UNSETTLED), "every delivery to be recorded", pause=0.1)
        return measured

    with waypost.installation(bench) as installed, installed.crew("outbox") as sender, ExitStack() as workers:
        for _ in range(PROCESSES):
            workers.enter_context(running([*waypost.MANAGE, "worker"], installed.settings))
        until(lambda: installed.database.run(_WORKERS) == PROCESSES, "the workers", pause=0.1, seconds=60)
        rate(_WARMING)
        yield lambda: {_CASE: rate(count)}


@contextmanager
def _celery(bench: Bench, receiver: Receiver, count: int) -> Iterator[Round]:
    python = libraries.python(bench, "celery")
    worker = [str(python), "-m", "celery", "--app=benchmarks.drivers.celery", "worker", "--pool=threads"]
    worker += [
        f"--concurrency={CALLS_AT_ONCE}",
        "--without-mingle",
        "--without-gossip",
        "--without-heartbeat",
    ]
    with _redis() as settings, crew("celery", 1, settings, python) as sender, ExitStack() as workers:
        bench.remark("Celery's Redis syncs its log once a second. Waypost syncs each commit.")
        for number in range(PROCESSES):
            workers.enter_context(running([*worker, f"--hostname=worker{number}"], settings))
        receiver.rate(sender, _WARMING)
        yield lambda: {_CASE: receiver.rate(sender, count)}


@contextmanager
def _redis() -> Iterator[dict[str, str]]:
    if not shutil.which("redis-server"):
        raise Unavailable("redis-server is not installed.")
    port = free_port()
    with tempfile.TemporaryDirectory(prefix="waypost-bench-") as folder:
        command = ["redis-server", "--bind", LOOPBACK, "--port", str(port), "--dir", folder, "--save", ""]
        with running([*command, "--appendonly", "yes", "--appendfsync", "everysec"], {}) as redis:
            redis.await_port(port)
            yield {"BROKER_URL": f"redis://{LOOPBACK}:{port}"}
