import os
import tempfile

os.environ["WAYPOST_HOME"] = tempfile.mkdtemp(prefix="waypost-test-")

from orchestrator.settings import *  # noqa: F403
from orchestrator.settings import DATABASES, WAYPOST_HOME

# A file, not memory, so that threads and child processes share it. Named by process, so that runs can overlap.
_sqlite = "sqlite" in DATABASES["default"]["ENGINE"]
DATABASES["default"]["TEST"] = {
    "NAME": str(WAYPOST_HOME / "test.sqlite3") if _sqlite else f"waypost_test_{os.getpid()}"
}
