"""The report: JSON lines, or a Markdown table."""

import json
import os
import platform
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from statistics import median

from benchmarks.harness.bench import Bench
from benchmarks.harness.results import Result, spread

_COLUMNS = ["Workload", "Case", "Unit", "Waypost", "Peer", "Theirs", "Advantage", "Target"]


def json_lines(bench: Bench, workload: str, results: Sequence[Result]) -> Iterator[str]:
    """A line for each peer, with the figures of the case in which Waypost does worst against it."""
    for peer in dict.fromkeys(result.peer for result in results):
        cases = [result for result in results if result.peer == peer]
        worst = min(cases, key=lambda result: result.advantage or 0)
        line = {"workload": workload, "peer": peer, **_members(worst), "versions": bench.versions}
        yield json.dumps(line | ({"cases": [*map(_members, cases)]} if cases[1:] else {}))


def _members(result: Result) -> dict[str, object]:
    sides = {"ours": result.ours, "theirs": result.theirs}
    return {
        **{side: _rounded(median(figures)) if figures else None for side, figures in sides.items()},
        "unit": result.unit,
        "advantage": result.advantage and _rounded(result.advantage),
        "target": result.target,
        "case": result.case,
        "rounds": len(result.ours),
        "spread": {side: round(spread(figures), 3) for side, figures in sides.items() if figures},
    }


def _rounded(figure: float, digits: int = 4) -> float:
    return float(f"{figure:.{digits}g}")


def markdown(bench: Bench, results: Mapping[str, Sequence[Result]]) -> Iterator[str]:
    rows = [[workload, *_cells(bench, result)] for workload in results for result in results[workload]]
    for row in [_COLUMNS, ["---"] * len(_COLUMNS), *rows]:
        yield f"| {' | '.join(row)} |"
    yield "\nFigures are medians, ± half the range of the rounds. An advantage above 1 is Waypost's.\n"
    yield f"- Hardware: {_hardware()}."
    yield f"- Versions: {', '.join(f'{name} {version}' for name, version in bench.versions.items())}."
    yield from (f"- {remark}" for remark in bench.remarks)


def _cells(bench: Bench, result: Result) -> list[str]:
    cells = [result.case, result.unit, _figure(result.ours)]
    if not (result.peer and result.advantage):
        return [*cells, "", "", "", ""]
    peer = f"{result.peer} {bench.versions.get(result.peer.split()[0], '')}"
    target = (
        f"{result.target:g}: {'met' if result.advantage >= result.target else '**missed**'}"
        if result.target
        else ""
    )
    return [*cells, peer.strip(), _figure(result.theirs), f"{result.advantage:.2f}", target]


def _figure(figures: Sequence[float]) -> str:
    middle = f"{_rounded(median(figures), 3):,.10g}"
    return f"{middle} ±{spread(figures) / 2:.0%}" if figures[1:] else middle


def _hardware() -> str:
    cpu = Path("/proc/cpuinfo")
    model = cpu.exists() and re.search(r"model name\s*: (.*)", cpu.read_text())
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    cores = f"{os.cpu_count()} cores of {model[1] if model else platform.machine()}"
    return f"{cores}, {memory:.0f} GiB, {platform.system()} {platform.release()}"
