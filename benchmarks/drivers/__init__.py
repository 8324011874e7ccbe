"""Code that runs inside a crew's processes, on the database at DATABASE_URL. A workflow engine's driver has:

install()          Make its tables. One member is told to.
ended_sql()        A query for the number of instances that have ended.
lifecycles(count)  Start each instance and send it three events, one call and one commit each.
batches(count)     The same, with a hundred to a call where the engine can.
park(count)        Start instances that wait for the signal.
release()          Bring them to their end.
"""

import gc
from collections.abc import Iterator, Sequence
from typing import TypeVar

T = TypeVar("T")

gc.set_threshold(20_000)  # Waypost sets this for itself, so its peers get it too.


def in_batches(items: Sequence[T], size: int) -> Iterator[Sequence[T]]:
    return (items[first : first + size] for first in range(0, len(items), size))
