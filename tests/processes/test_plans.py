"""Hot statements are planned once, perhaps for empty tables. They must not scan those when they are full."""

import pytest
from django.db import connection

from processes import api, jobs, work
from processes.engine.actors import Actor, Role
from tests.costs import entries_read
from tests.flows import CLAIM, OWNER, publish

pytestmark = [pytest.mark.postgres, pytest.mark.django_db]
WORKER = Actor("robot", roles=[Role.WORK])

JOB = """
<definitions xmlns="http://www.omg.org/spec/BPMN/20100524/MODEL" xmlns:flowable="http://flowable.org/bpmn">
  <process id="Job" isExecutable="true">
    <startEvent id="start"/><sequenceFlow sourceRef="start" targetRef="work"/>
    <serviceTask id="work" flowable:type="external-worker" flowable:topic="work"/>
  </process>
</definitions>
"""


def start(name, count):
    items = [api.NewRequest("Claim", f"{name}-{n}", {"amount": 1}) for n in range(count)]
    api.start_all(OWNER, [api.NewRequest("Job", None)] * count)
    return [case.request.id for case in api.start_all(OWNER, items)]


def live(name):
    """Every hot statement, for one request."""
    [claim] = start(name, 1)
    api.submit(OWNER, claim, "Divide", {"by": 1}, revision=0, idempotency_key="same", wait=0)
    api.submit(OWNER, claim, "Submit", revision=2, idempotency_key="next")
    [taken] = jobs.acquire(WORKER, jobs.Demand("work", "robot", jobs.LONGEST_LEASE))
    jobs.finish(WORKER, [jobs.Result(taken.job.id, "robot")])
    assert work.apply() == 2
    with connection.cursor() as cursor:
        cursor.execute("SET CONSTRAINTS ALL IMMEDIATE; SET CONSTRAINTS ALL DEFERRED")


@pytest.mark.parametrize("rows", [None, 0, 3], ids=["never analysed", "empty", "tiny"])
def test_what_a_request_reads_does_not_grow_with_the_others(rows):
    publish(CLAIM)
    publish(JOB, "job.bpmn")
    with connection.cursor() as cursor:
        start("early", rows or 0)
        cursor.execute("DISCARD PLANS" if rows is None else "ANALYZE")
    live("first")
    crowd = start("crowd", 500)
    api.submit_all(OWNER, [api.NewEvent(pk, "Divide", "same", 0, {"by": 1}) for pk in crowd], apply=True)
    live("second")

    before = entries_read()
    live("third")

    assert {name: n for name, total in entries_read().items() if (n := total - before[name]) > 100} == {}
