from typing import Any

from viewflow import this
from viewflow.workflow import flow, lock

from benchmarks.flows import SIGNAL


def _keep_payload(activation: Any, payload: object) -> None:
    activation.task.data = payload


class Lifecycle(flow.Flow):
    lock_impl = lock.select_for_update_lock

    start = flow.StartHandle().Next(this.step0)
    step0 = flow.MessageCatch(_keep_payload).Next(this.step1)
    step1 = flow.MessageCatch(_keep_payload).Next(this.step2)
    step2 = flow.MessageCatch(_keep_payload).Next(this.end)
    end = flow.End()


class Listener(flow.Flow):
    lock_impl = lock.select_for_update_lock

    start = flow.StartHandle().Next(this.waiting)
    waiting = flow.SignalCatch(SIGNAL).Next(this.end)
    end = flow.End()
