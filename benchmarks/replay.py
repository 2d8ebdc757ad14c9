"""Times the whole `graphmatch replay` command: beside AccaSim, and on traces of growing length."""

import argparse
import json
import random
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from benchmarks.timing import print_table, use_temporary_home
from graphmatch.simulation.trace import ProcessorDemand
from graphmatch.simulation.trace_files import read_trace_file

_ACCASIM_PROGRAM = """
import sys
from accasim.base.allocator_class import FirstFit
from accasim.base.scheduler_class import EASYBackfilling
from accasim.base.simulator_class import Simulator

trace, system, results = sys.argv[1:]
dispatcher = EASYBackfilling(FirstFit())
Simulator(trace, system, dispatcher, RESULTS_FOLDER_PATH=results).start_simulation()
"""
_SAMPLE_INTERVAL_SECONDS = 0.25
_NODE_COUNT, _LOAD = 128, 0.7  # of the made-up traces


class Measurement(NamedTuple):
    seconds: float
    peak_megabytes: float  # of the process and all its descendants, the JVM included
    output: str


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.replay", description=__doc__)
    parser.add_argument("traces", type=Path, nargs="*", help="SWF files with MaxNodes and MaxProcs")
    parser.add_argument("--accasim", type=Path, help="a Python that has accasim installed")
    parser.add_argument("--jobs", type=int, nargs="+", help="the lengths of made-up traces")
    options = parser.parse_args()
    with use_temporary_home() as directory:
        if options.traces:
            header = ["Trace", "Jobs", "Mean wait, s", "graphmatch, s", "AccaSim, s", "Ratio"]
            rows = (_compare_on_trace(path, options.accasim, directory) for path in options.traces)
            print_table("EASY backfill, with jobs.csv and the report", header, rows)
        if options.jobs:
            header = ["Jobs", "Seconds", "Microseconds per job", "Peak MB"]
            rows = (_measure_length(count, directory) for count in options.jobs)
            print_table(f"Made-up traces on {_NODE_COUNT} nodes", header, rows)


def _compare_on_trace(path: Path, accasim: Path | None, directory: Path) -> list[object]:
    ours = _measure_replay(path, directory)
    (run,) = json.loads(ours.output)["runs"]
    row = [path.name, f"{run['jobs']:,}", f"{run['mean_wait']:,.1f}", ours.seconds]
    if accasim is None:
        return row
    theirs = _measure_accasim(path, accasim.absolute(), directory)
    return [*row, theirs.seconds, theirs.seconds / ours.seconds]


def _measure_length(job_count: int, directory: Path) -> list[object]:
    path = directory / "made-up.swf"
    with path.open("w") as file:
        file.writelines(_generate_lines(job_count))
    seconds, peak_megabytes, _ = _measure_replay(path, directory)
    return [f"{job_count:,}", seconds, seconds / job_count * 1e6, peak_megabytes]


def _measure_replay(path: Path, directory: Path) -> Measurement:
    command: list[str | Path] = [sys.executable, "-m", "graphmatch", "replay", path, "--json"]
    return _measure_command([*command, "--output", directory / "output"], directory)


def _measure_accasim(path: Path, python: Path, directory: Path) -> Measurement:
    """Run AccaSim on the usable jobs of `path`. It rejects unknown values, so they are filled."""
    trace, workload, system = read_trace_file(path), directory / "clean.swf", directory / "sys.json"
    assert trace.core_count and trace.node_count
    with workload.open("w") as file:
        for index, demand in enumerate(trace.demands):
            assert isinstance(demand, ProcessorDemand)
            times = (trace.submit_times[index], trace.run_times[index], trace.time_limits[index])
            file.write(_format_job(index + 1, demand.core_count, *times))
    core_count = trace.core_count // trace.node_count
    description = {
        "groups": {"nodes": {"core": core_count, "mem": core_count}},
        "resources": {"nodes": trace.node_count},
        "equivalence": {"processor": {"core": 1}},
        "start_time": 0,
    }
    system.write_text(json.dumps(description))
    (program := directory / "run_accasim.py").write_text(_ACCASIM_PROGRAM)
    measurement = _measure_command([python, program, workload, system, directory], directory)
    with (directory / f"sched-{workload.name}").open() as schedule:
        assert sum(1 for _ in schedule) == len(trace), "AccaSim did not run every job"
    return measurement


def _measure_command(command: Sequence[str | Path], directory: Path) -> Measurement:
    output_path, peak_bytes, start_time = directory / "stdout", 0, time.perf_counter()
    with output_path.open("w") as output, subprocess.Popen(command, stdout=output) as process:
        root = psutil.Process(process.pid)
        while process.returncode is None:
            with suppress(psutil.Error):
                members = (root, *root.children(recursive=True))
                peak_bytes = max(peak_bytes, sum(each.memory_info().rss for each in members))
            with suppress(subprocess.TimeoutExpired):
                process.wait(_SAMPLE_INTERVAL_SECONDS)
    seconds = time.perf_counter() - start_time
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command, output_path.read_text())
    return Measurement(seconds, peak_bytes / 1e6, output_path.read_text())


def _generate_lines(job_count: int) -> Iterator[str]:
    """Yield a steady workload, whose queue does not grow with its length."""
    generator, sizes, mean_run_time = random.Random(1), (1, 1, 1, 1, 2, 2, 4, 4, 8, 32), 3600
    interval = sum(sizes) / len(sizes) * mean_run_time / (_NODE_COUNT * _LOAD)
    yield f"; MaxNodes: {_NODE_COUNT}\n; MaxProcs: {_NODE_COUNT}\n"
    submit_time = 0.0
    for number in range(1, job_count + 1):
        submit_time += generator.expovariate(1 / interval)
        run_time = 1 + generator.expovariate(1 / mean_run_time)
        time_limit = (run_time * generator.uniform(1, 3) // 1800 + 1) * 1800
        yield _format_job(number, generator.choice(sizes), submit_time, run_time, time_limit)


def _format_job(
    number: int, size: int, submit_time: float, run_time: float, time_limit: float
) -> str:
    fields = (number, submit_time, 0, run_time, size, 1, 1, size, time_limit, 1, 1, number % 100)
    return " ".join(str(int(field)) for field in fields) + " 1 1 1 1 -1 -1\n"


if __name__ == "__main__":
    main()
