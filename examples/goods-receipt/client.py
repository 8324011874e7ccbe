"""Lose a release signal, find who missed it, and repair only those, through Flowable's REST APIs.

It runs unchanged against Flowable and Waypost. Use a server that is meant for trying things: it deploys
`delivery` and `position`, works on their jobs, and broadcasts their signal.
"""

import argparse
import base64
import json
import os
import time
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.error import HTTPError
from urllib.request import Request, urlopen

POSITIONS, LATE, NEXT_POSITIONS = 40, 14, 5
SIGNAL = "positions-released"


class Engine:
    def __init__(self, url: str, user: str, password: str) -> None:
        self.url = url.rstrip("/")
        self.login = "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()

    def send(self, method: str, path: str, body: bytes, content_type: str) -> Any:
        headers = {"Authorization": self.login, "Content-Type": content_type}
        try:
            with urlopen(Request(self.url + path, body, headers, method=method), timeout=60) as response:
                return json.loads(response.read() or "null")
        except HTTPError as error:
            raise SystemExit(f"{method} {path}: {error.code} {error.read().decode()}") from None

    def call(self, method: str, path: str, **body: Any) -> Any:
        return self.send(method, path, json.dumps(body).encode(), "application/json")

    def deploy(self, file: Path) -> None:
        boundary = uuid.uuid4().hex
        head = f'--{boundary}\r\nContent-Disposition: form-data; name="file"; filename="{file.name}"\r\n\r\n'
        body = head.encode() + file.read_bytes() + f"\r\n--{boundary}--\r\n".encode()
        self.send(
            "POST", "/process-api/repository/deployments", body, f"multipart/form-data; boundary={boundary}"
        )

    def start(self, flow: str, **variables: str) -> None:
        typed = [{"name": name, "type": "string", "value": value} for name, value in variables.items()]
        self.call(
            "POST", "/process-api/runtime/process-instances", processDefinitionKey=flow, variables=typed
        )

    def work(self, topic: str, count: int) -> None:
        """Complete this many jobs. The engine moves their tokens a moment later."""
        demand = {"topic": topic, "workerId": "client", "lockDuration": "PT1M"}
        while count:
            jobs = until(
                topic,
                lambda n=count: self.call(
                    "POST", "/external-job-api/acquire/jobs", numberOfTasks=n, **demand
                ),
            )
            for job in jobs:
                self.call("POST", f"/external-job-api/acquire/jobs/{job['id']}/complete", workerId="client")
            count -= len(jobs)

    def executions(self, delivery: str | None, **filters: str) -> list[str]:
        narrowed = of(delivery) if delivery else []
        query = {"processInstanceVariables": narrowed, "size": 1000, **filters}
        return [row["id"] for row in self.call("POST", "/process-api/query/executions", **query)["data"]]

    def waiting(self, delivery: str | None = None) -> list[str]:
        return self.executions(delivery, signalEventSubscriptionName=SIGNAL)

    def act(self, execution: str, action: str, **name: str) -> None:
        self.call("PUT", f"/process-api/runtime/executions/{execution}", action=action, **name)

    def finished(self, flow: str, delivery: str) -> int:
        query = {"processDefinitionKey": flow, "finished": True, "variables": of(delivery)}
        return int(self.call("POST", "/process-api/query/historic-process-instances", **query)["total"])


def of(delivery: str) -> list[dict[str, str]]:
    return [{"name": "deliveryId", "operation": "equals", "type": "string", "value": delivery}]


def until(what: str, probe: Callable[..., Any]) -> Any:
    deadline = time.monotonic() + 60
    while not (found := probe()):
        if time.monotonic() > deadline:
            raise SystemExit(f"Still waiting for {what} after a minute.")
        time.sleep(0.05)
    return found


def arrive(engine: Engine, positions: int) -> str:
    delivery = f"D-{uuid.uuid4().hex[:8]}"
    engine.start("delivery", deliveryId=delivery)
    for number in range(positions):
        engine.start("position", deliveryId=delivery, sku=f"SKU-{number}")
    engine.work("start-positions", 1)
    return delivery


def reserve_bins(engine: Engine, delivery: str, count: int) -> None:
    engine.work("reserve-bin", count)
    until("positions at the catch event", lambda: len(engine.waiting(delivery)) == count)


def approve(engine: Engine, delivery: str) -> None:
    name = "delivery-note-approved"
    [execution] = until(name, lambda: engine.executions(delivery, messageEventSubscriptionName=name))
    engine.act(execution, "messageEventReceived", messageName=name)


def book_stock(engine: Engine, delivery: str) -> int:
    """Book whatever has been released. Gives how many positions of the delivery are then booked."""
    released = len(engine.executions(delivery, activityId="book-stock"))
    booked = engine.finished("position", delivery) + released
    engine.work("book-stock", released)
    until("the bookings", lambda: engine.finished("position", delivery) == booked)
    return booked


def run(engine: Engine) -> None:
    for flow in ["delivery", "position"]:
        engine.deploy(Path(__file__).with_name(f"{flow}.bpmn"))

    delivery = arrive(engine, POSITIONS)
    reserve_bins(engine, delivery, POSITIONS - LATE)
    approve(engine, delivery)
    reserve_bins(engine, delivery, LATE)
    print("Deliveries released:", engine.finished("delivery", delivery))
    print("Positions booked:", book_stock(engine, delivery))

    following = arrive(engine, NEXT_POSITIONS)  # Its positions are right to wait.
    reserve_bins(engine, following, NEXT_POSITIONS)
    stuck = engine.waiting(delivery)
    print("Waiting for the signal:", len(engine.waiting()))
    print("Of these, in the released delivery:", len(stuck))

    for execution in stuck:
        engine.act(execution, "signalEventReceived", signalName=SIGNAL)
    print("Booked after the repair:", book_stock(engine, delivery))
    print("Still waiting in the next delivery:", len(engine.waiting(following)))

    approve(engine, following)
    print("Booked on its own release:", book_stock(engine, following))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url", help="the address that /process-api and /external-job-api are under")
    parser.add_argument("--user", default="client")
    parser.add_argument(
        "--password", default=os.environ.get("PASSWORD", ""), help="on Waypost a token (default: $PASSWORD)"
    )
    options = parser.parse_args()
    run(Engine(options.url, options.user, options.password))
