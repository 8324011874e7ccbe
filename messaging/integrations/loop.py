"""The event loop on which a process makes its calls. A thread for each call would cost more than the call."""

import asyncio
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import cache


def loop() -> asyncio.AbstractEventLoop:
    return _started(os.getpid())


@cache
def _started(pid: int) -> asyncio.AbstractEventLoop:
    """One for each process: a fork does not inherit the thread."""
    new = asyncio.new_event_loop()
    # For name look-ups and Python integrations. Each integration has its own cap on calls; a shared one
    # on threads would let a slow integration starve the others.
    new.set_default_executor(ThreadPoolExecutor(sys.maxsize, "sender"))
    threading.Thread(target=new.run_forever, name="calls", daemon=True).start()
    return new
