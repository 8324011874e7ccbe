"""SpiffWorkflow, which stores nothing itself: a row for each instance, with no audit and no idempotency.

The spec stays in memory and out of the row, which is several times faster than the stock serializer.
"""

import os
from collections.abc import Sequence
from typing import Any
from uuid import UUID, uuid4

import psycopg
from SpiffWorkflow.bpmn import BpmnEvent, BpmnWorkflow
from SpiffWorkflow.bpmn.parser import BpmnParser
from SpiffWorkflow.bpmn.serializer import DEFAULT_CONFIG, BpmnWorkflowSerializer
from SpiffWorkflow.bpmn.specs import BpmnProcessSpec
from SpiffWorkflow.bpmn.specs.event_definitions import MessageEventDefinition, SignalEventDefinition

from benchmarks import flows
from benchmarks.drivers import in_batches

_INSERT = "INSERT INTO instance (id, state) VALUES (%s, %s)"
_UPDATE = "UPDATE instance SET state = %s, ended = %s WHERE id = %s"


def _parse(model: str, key: str) -> BpmnProcessSpec:
    parser = BpmnParser()
    parser.add_bpmn_str(model)
    return parser.get_spec(key)


_specs = {
    "Lifecycle": _parse(flows.MESSAGE_EVENTS, "Lifecycle"),
    "Listener": _parse(flows.LISTENER, "Listener"),
}


class _SpecReference(DEFAULT_CONFIG[BpmnProcessSpec]):
    def to_dict(self, spec: BpmnProcessSpec) -> dict[str, Any]:
        return {"key": spec.name}

    def from_dict(self, stored: dict[str, Any]) -> BpmnProcessSpec:
        return _specs[stored["key"]]


_registry = BpmnWorkflowSerializer.configure({**DEFAULT_CONFIG, BpmnProcessSpec: _SpecReference})
_serializer = BpmnWorkflowSerializer(_registry)
_database = psycopg.connect(os.environ["DATABASE_URL"], autocommit=True)
_parked: list[UUID] = []


def install() -> None:
    _database.execute(
        "CREATE TABLE instance (id uuid PRIMARY KEY, state text COMPRESSION lz4, ended boolean)"
    )


def ended_sql() -> str:
    return "SELECT count(*) FROM instance WHERE ended"


def lifecycles(count: int) -> None:
    for _ in range(count):
        instance = uuid4()
        _database.execute(_INSERT, [instance, _first_state("Lifecycle")])
        for step in flows.STEPS:
            with _database.transaction():
                [(state,)] = _database.execute(
                    "SELECT state FROM instance WHERE id = %s FOR UPDATE", [instance]
                )
                _database.execute(_UPDATE, [*_next_state(state, _message(step)), instance])


def batches(count: int) -> None:
    for batch in in_batches(range(count), flows.BATCH):
        instances = _start_all("Lifecycle", len(batch))
        for step in flows.STEPS:
            _send_all(instances, _message(step))


def park(count: int) -> None:
    _parked[:] = _start_all("Listener", count)


def release() -> None:
    for instances in in_batches(_parked, 250):
        _send_all(instances, BpmnEvent(SignalEventDefinition(flows.SIGNAL)))


def _message(step: int) -> BpmnEvent:
    return BpmnEvent(MessageEventDefinition(f"Step{step}"), payload=flows.PAYLOAD)


def _start_all(key: str, count: int) -> list[UUID]:
    instances = [uuid4() for _ in range(count)]
    with _database.transaction():
        _database.cursor().executemany(_INSERT, [(instance, _first_state(key)) for instance in instances])
    return instances


def _send_all(instances: Sequence[UUID], event: BpmnEvent) -> None:
    with _database.transaction():
        rows = _database.execute("SELECT id, state FROM instance WHERE id = ANY(%s) FOR UPDATE", [instances])
        _database.cursor().executemany(_UPDATE, [(*_next_state(state, event), pk) for pk, state in rows])


def _first_state(key: str) -> str:
    workflow = BpmnWorkflow(_specs[key])
    workflow.do_engine_steps()
    return str(_serializer.serialize_json(workflow))


def _next_state(state: str, event: BpmnEvent) -> tuple[str, bool]:
    workflow = _serializer.deserialize_json(state)
    workflow.send_event(event)
    workflow.do_engine_steps()
    return _serializer.serialize_json(workflow), workflow.is_completed()
