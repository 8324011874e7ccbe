"""The peers that are Python libraries. They are installed in an environment of their own."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from benchmarks.harness.bench import PROCESSES, Bench, Unavailable, say
from benchmarks.harness.crews import Crew, crew
from benchmarks.harness.databases import Database, scratch
from benchmarks.harness.programs import ROOT

DRIVERS = {"spiffworkflow": "spiff", "django-viewflow": "viewflow_app.driver", "dbos": "dbos"}
SLOW = ("django-viewflow", "dbos")

_PINS = ROOT / "benchmarks/requirements.txt"
_VENV = ROOT / "benchmarks/.venv"


@dataclass(frozen=True)
class Engine:
    """A workflow engine that is called in its own processes. `benchmarks.drivers` lists the calls."""

    crew: Crew
    database: Database

    @contextmanager
    def ending(self, count: int) -> Iterator[None]:
        """Check that the work inside ends this many instances."""
        self.database.analyze()
        with self.database.gaining(self.crew.first("ended_sql"), count):
            yield


@contextmanager
def engine(bench: Bench, name: str) -> Iterator[Engine]:
    interpreter = python(bench, name)
    with (
        scratch(bench.server) as database,
        crew(DRIVERS[name], PROCESSES, {"DATABASE_URL": database.url}, interpreter) as members,
    ):
        members.first("install")
        yield Engine(members, database)


def python(bench: Bench, package: str) -> Path:
    """An interpreter that has this package."""
    pins, installed = _PINS.read_text(), _VENV / "installed.txt"
    if not (installed.exists() and installed.read_text() == pins):
        _install()
        installed.write_text(pins)
    pin = next(line for line in pins.splitlines() if line.startswith(f"{package}=="))
    bench.versions[package] = pin.partition("==")[2]
    return _VENV / "bin/python"


def _install() -> None:
    say("  installing the peers into benchmarks/.venv")
    pip: list[str | Path] = [_VENV / "bin/python", "-m", "pip", "install", "-r", _PINS]
    venv: list[str | Path] = [sys.executable, "-m", "venv", _VENV]
    for command in (venv, pip):
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode:
            raise Unavailable(
                f"benchmarks/requirements.txt cannot be installed. {done.stderr[-300:].strip()}"
            )
