"""Waiting requests live in the database, and take no memory."""

import re
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from uuid import uuid4

from benchmarks.harness.bench import Bench
from benchmarks.harness.client import Client, connections
from benchmarks.harness.programs import Program, until
from benchmarks.harness.results import Result
from benchmarks.harness.rounds import Round, against_itself
from benchmarks.sides import histories, waypost
from benchmarks.workloads import http

_FLAT = 0.9


def run(bench: Bench) -> Iterator[Result]:
    """Resident memory of web and worker, at 1,000 and at 1,000,000 waiting requests"""
    with histories.waiting(bench) as (small, large):
        bench.remark(f"memory is that of `serve` in use, with {histories.size(large):,} requests waiting.")
        peer = f"itself at {histories.size(small):,}"
        yield from against_itself(bench, _side(large), _side(small), peer, "MB", _FLAT)


@contextmanager
def _side(installed: waypost.Installation) -> Iterator[Round]:
    def one_round() -> dict[str, float]:
        http.rate(server, 100)
        with connections(server.connect, http.CONNECTIONS) as pool:
            pool.map(_use, range(40))
        return _megabytes(server.program)

    with waypost.serving(installed) as server:
        yield one_round


def _use(client: Client, _: int) -> None:
    """Read lists, and leave an event to the worker."""
    for path in ("requests?status=ACTIVE", "waits"):
        client.call("GET", f"/api/v1/{path}")
    key = f"Idempotency-Key: {uuid4()}\r\n"
    url = "/api/v1/requests/" + client.call("POST", "/api/v1/requests", {"flow": "Order"}, key)["id"]
    client.call("POST", f"{url}/events", {"event": "Place"}, f'{key}If-Match: "0"\r\n')
    until(lambda: client.call("GET", url)["state"] == "unpaid", "the worker", pause=0.05)


def _megabytes(serve: Program) -> dict[str, float]:
    table = subprocess.check_output(["ps", "-A", "-o", "ppid=", "-o", "pid=", "-o", "rss="], text=True)
    rows = [line.split() for line in table.splitlines()]
    children = {pid: int(kib) * 1024 / 1e6 for parent, pid, kib in rows if int(parent) == serve.process.pid}
    worker = re.findall(r'Started the worker.*"pid": ?(\d+)', serve.log.read_text())[-1]
    return {"worker": children.pop(worker), "web, the largest process": max(children.values())}
