"""One Celery task for each delivery, acknowledged after its answer, on pooled connections."""

import os
from uuid import uuid4

import urllib3
from celery import Celery

from benchmarks.flows import CALLS_AT_ONCE, PAYLOAD
from benchmarks.harness.programs import until

app = Celery("bench", broker=os.environ["BROKER_URL"])
# With any limit on prefetching, a thread pool stalls for up to a second each time that it is reached.
app.conf.update(task_acks_late=True, task_ignore_result=True, worker_prefetch_multiplier=0)

_http = urllib3.PoolManager(maxsize=CALLS_AT_ONCE)


@app.task
def deliver(url: str, body: object) -> None:
    if (status := _http.request("POST", url, json=body).status) != 200:
        raise ConnectionError(status)


def hold(url: str, count: int, workers: int) -> None:
    """Queue deliveries that no worker takes yet."""

    def all_have_stopped() -> bool:
        return len(app.control.cancel_consumer("celery", reply=True, limit=workers, timeout=2)) == workers

    until(all_have_stopped, "Celery's workers", seconds=60)
    with app.producer_or_acquire() as producer:
        for _ in range(count):
            deliver.apply_async([url, {"notice": str(uuid4()), "content": PAYLOAD}], producer=producer)


def release() -> None:
    app.control.add_consumer("celery")
