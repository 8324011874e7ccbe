"""Time Waypost beside its peers, on one PostgreSQL with durability on."""

import argparse
import os
import platform
import signal
import sys
import time
from collections.abc import Sequence
from importlib.metadata import version

import orchestrator
from benchmarks.harness import report
from benchmarks.harness.bench import Bench, Unfinished, say
from benchmarks.harness.databases import Database
from benchmarks.harness.results import Result
from benchmarks.workloads import WORKLOADS

PEERS = ["spiffworkflow", "django-viewflow", "dbos", "flowable", "celery"]


def main() -> int:
    options = _options()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Either way, servers stop and databases go.
    bench = Bench(
        server=os.environ["BENCH_SERVER"],
        quick=options.quick,
        rounds=options.rounds or (1 if options.quick else 3),
        given_size=options.size,
        peers=[] if options.alone else options.peer,
        only=options.only,
    )
    _inspect_server(bench)
    names = options.workloads or list(WORKLOADS)
    with bench.closing:
        results = {name: _run(bench, name, as_json=options.json) for name in names}
    if not options.json:
        print(*report.markdown(bench, results), sep="\n")
    return 0 if all(results.values()) else 1


def _run(bench: Bench, name: str, *, as_json: bool) -> Sequence[Result]:
    say(name)
    began = time.monotonic()
    try:
        results = list(WORKLOADS[name](bench))
    except (Unfinished, OSError) as error:
        bench.remark(f"{name} FAILED. {error}")
        return []
    say(f"  took {time.monotonic() - began:.0f} s")
    for line in report.json_lines(bench, name, results) if as_json else []:
        print(line, flush=True)
    return results


def _inspect_server(bench: Bench) -> None:
    server = Database(bench.server)
    for setting in ("fsync", "synchronous_commit"):
        if server.run(f"SHOW {setting}") == "off":
            sys.exit(f"The server has {setting} off. Figures without durability mean nothing.")
    bench.versions |= {
        "Waypost": orchestrator.__version__,
        "Python": platform.python_version(),
        "Django": version("django"),
        "PostgreSQL": server.run("SHOW server_version").split()[0],
    }


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "scripts/bench",
        description=__doc__,
        epilog="workloads:\n" + "\n".join(f"  {name:<17}{run.__doc__}" for name, run in WORKLOADS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD", help="default: all")
    parser.add_argument("--json", action="store_true", help="print a line for each workload and peer")
    parser.add_argument("--quick", action="store_true", help="one small round, for a rough answer")
    parser.add_argument("--peer", action="append", choices=PEERS, help="only this peer; may be repeated")
    parser.add_argument("--alone", action="store_true", help="no peers")
    parser.add_argument("--rounds", type=_count, metavar="N", help="default: 3")
    parser.add_argument("--size", type=_count, metavar="N", help="items a round; of two sizes, the large one")
    parser.add_argument(
        "--only", default="", metavar="TEXT", help="the extras or pages with this in their name"
    )
    options = parser.parse_intermixed_args()
    if unknown := set(options.workloads) - WORKLOADS.keys():
        parser.error(f"there is no workload {min(unknown)}. Choose from {', '.join(WORKLOADS)}")
    return options


def _count(text: str) -> int:
    if not (text.isdecimal() and int(text) > 0):
        raise argparse.ArgumentTypeError("write a whole number above 0")
    return int(text)


if __name__ == "__main__":
    sys.exit(main())
