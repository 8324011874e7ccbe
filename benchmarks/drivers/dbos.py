"""DBOS. Events are sent without waiting for the workflow to ask for them, which saves it a checkpoint.

It talks to no host but the database: Conductor needs a key, and telemetry is off.
"""

import os
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from uuid import uuid4

from dbos import DBOS, SendMessage, SetWorkflowID, WorkflowHandle

from benchmarks import flows
from benchmarks.drivers import in_batches
from benchmarks.harness.databases import Database
from benchmarks.harness.programs import until

_PATIENCE_SECONDS = 3600
_EXECUTOR = str(os.getpid())
_TOPICS = [f"Step{step}" for step in flows.STEPS]

_callers = ThreadPoolExecutor(4)
_parked: list[WorkflowHandle[None]] = []


@DBOS.workflow()
def _await_each(topics: list[str]) -> None:
    for topic in topics:
        if DBOS.recv(topic, _PATIENCE_SECONDS) is None:
            raise TimeoutError(topic)


@cache
def install() -> None:
    DBOS(
        config={
            "name": "bench",
            "system_database_url": os.environ["DATABASE_URL"].replace("postgres:/", "postgresql:/", 1),
            "executor_id": _EXECUTOR,
            "application_version": "bench",
            "enable_otlp": False,
            "log_level": "ERROR",
            "sys_db_pool_size": 8,
            "db_engine_kwargs": {"pool_pre_ping": False, "pool_timeout": _PATIENCE_SECONDS},
        }
    )
    DBOS.launch()


def ended_sql() -> str:
    return "SELECT count(*) FROM dbos.workflow_status WHERE status = 'SUCCESS'"


def lifecycles(count: int) -> None:
    install()
    _await_ends(list(_callers.map(_lifecycle, range(count))))


def _lifecycle(_: int) -> WorkflowHandle[None]:
    handle = _start(_TOPICS)
    for topic in _TOPICS:
        DBOS.send(handle.workflow_id, flows.PAYLOAD, topic, idempotency_key=handle.workflow_id + topic)
    return handle


def batches(count: int) -> None:
    install()
    for batch in in_batches(range(count), flows.BATCH):
        handles = list(_callers.map(_start, [_TOPICS] * len(batch)))
        for topic in _TOPICS:
            DBOS.send_bulk([SendMessage(handle.workflow_id, flows.PAYLOAD, topic) for handle in handles])
        _await_ends(handles)


def park(count: int) -> None:
    install()
    _parked[:] = _callers.map(_start, [[flows.SIGNAL]] * count)
    asleep = f"""
        SELECT count(*) FROM dbos.workflow_status JOIN dbos.operation_outputs USING (workflow_uuid)
        WHERE executor_id = '{_EXECUTOR}' AND status = 'PENDING' AND function_name = 'DBOS.sleep'
    """
    until(lambda: Database(os.environ["DATABASE_URL"]).run(asleep) == count, "DBOS to park", pause=0.1)


def release() -> None:
    for handles in in_batches(_parked, 1000):
        DBOS.send_bulk([SendMessage(handle.workflow_id, True, flows.SIGNAL) for handle in handles])
    _await_ends(_parked)


def _start(topics: list[str]) -> WorkflowHandle[None]:
    with SetWorkflowID(str(uuid4())):
        return DBOS.start_workflow(_await_each, topics)


def _await_ends(handles: list[WorkflowHandle[None]]) -> None:
    for handle in handles:
        handle.get_result()
