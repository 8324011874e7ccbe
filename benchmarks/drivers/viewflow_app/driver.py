"""django-viewflow with row locks and prepared statements. Its batch is one transaction around many calls."""

import os
from collections.abc import Sequence
from typing import Any

import django
from django.core.management import call_command
from django.db import transaction

from benchmarks.drivers import in_batches
from benchmarks.flows import BATCH, PAYLOAD

os.environ["DJANGO_SETTINGS_MODULE"] = f"{__package__}.settings"
django.setup()

from viewflow.workflow.models import Task  # noqa: E402

from benchmarks.drivers.viewflow_app.flows import Lifecycle, Listener  # noqa: E402

_STEPS = (Lifecycle.step0, Lifecycle.step1, Lifecycle.step2)

_parked: list[int] = []


def install() -> None:
    call_command("migrate", verbosity=0)


def ended_sql() -> str:
    return "SELECT count(*) FROM viewflow_process WHERE status = 'DONE'"


def lifecycles(count: int) -> None:
    for _ in range(count):
        process = Lifecycle.start.run()
        for node in _STEPS:
            node.run(Task.objects.get(process=process.pk, flow_task=node, status="NEW"), payload=PAYLOAD)


def batches(count: int) -> None:
    for batch in in_batches(range(count), BATCH):
        processes = _start_all(Lifecycle, len(batch))
        for node in _STEPS:
            with transaction.atomic():
                for task in _waiting(processes, node):
                    node.run(task, payload=PAYLOAD)


def park(count: int) -> None:
    _parked[:] = [pk for batch in in_batches(range(count), BATCH) for pk in _start_all(Listener, len(batch))]


def release() -> None:
    """What its `broadcast_signal` does, but shared between the processes, and with fewer commits."""
    for processes in in_batches(_parked, BATCH):
        with transaction.atomic():
            for task in _waiting(processes, Listener.waiting):
                with task.activation() as activation:
                    activation.start()
                    activation.execute()


@transaction.atomic
def _start_all(flow: Any, count: int) -> list[int]:
    return [flow.start.run().pk for _ in range(count)]


def _waiting(processes: Sequence[int], node: object) -> list[Task]:
    return list(Task.objects.filter(process__in=processes, flow_task=node, status="NEW"))
