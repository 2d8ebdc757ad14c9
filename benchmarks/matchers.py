"""Adapters for graphmatch and Fluxion. Each parses request text and serializes the result."""

import re
import subprocess
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

import graphmatch
from graphmatch.formats.json_codec import encode_json


class BatchResult(NamedTuple):
    seconds: float
    ids: list[str | None]  # None for a refusal


class BenchmarkedMatcher(Protocol):
    def allocate(self, texts: Sequence[str], reserve: bool = False) -> BatchResult: ...
    def release(self, ids: Sequence[str]) -> float: ...


class GraphmatchAdapter:
    def __init__(self, cluster: graphmatch.Cluster) -> None:
        self.cluster = cluster

    def allocate(self, texts: Sequence[str], reserve: bool = False) -> BatchResult:
        start_time = time.perf_counter()
        results = self.cluster.allocate_many(texts, reserve=reserve, now=0 if reserve else None)
        for result in results:
            is_job = isinstance(result, graphmatch.Job)
            encode_json(result.to_dict() if is_job else {"reason": result.reason})  # type: ignore[union-attr]
        seconds = time.perf_counter() - start_time
        jobs = [result if isinstance(result, graphmatch.Job) else None for result in results]
        return BatchResult(seconds, [job.id if job else None for job in jobs])

    def release(self, ids: Sequence[str]) -> float:
        start_time = time.perf_counter()
        self.cluster.release_many(ids)
        return time.perf_counter() - start_time


class FluxionAdapter:
    """A `resource-query` process. Timings exclude the time that its prompt takes to read input."""

    def __init__(
        self, program: Path, cluster: Path, policy: str, graph_format: str = "jgf"
    ) -> None:
        self._directory = tempfile.TemporaryDirectory()
        log = Path(self._directory.name, "output")
        start_time = time.perf_counter()
        with log.open("w") as output:
            self._process = subprocess.Popen(
                [
                    program,
                    "-L",
                    cluster,
                    "-f",
                    graph_format,
                    "-P",
                    policy,
                    "-F",
                    "rv1_nosched",
                    "-d",
                ],
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=subprocess.PIPE,
                cwd=self._directory.name,
                text=True,
            )
        self._output = log.open()
        self._run_commands([])
        self.load_seconds = time.perf_counter() - start_time

    def allocate(self, texts: Sequence[str], reserve: bool = False) -> BatchResult:
        match_command = "allocate_orelse_reserve" if reserve else "allocate"
        for number, text in enumerate(texts):
            Path(self._directory.name, str(number)).write_text(text)
        seconds = self._time_commands(
            [f"match {match_command} {number}" for number in range(len(texts))]
        )
        output = self._output.read()
        outcomes = re.findall(r"(No matching resources found\n)?INFO: JOBID=(\d+)", output)
        if len(outcomes) != len(texts):
            raise RuntimeError(f"Unexpected Fluxion output:\n{output[-2000:]}")
        return BatchResult(seconds, [None if refused else job for refused, job in outcomes])

    def release(self, ids: Sequence[str]) -> float:
        return self._time_commands([f"cancel {job}" for job in ids])

    def close(self) -> None:
        self._process.kill()
        self._process.communicate()
        self._output.close()
        self._directory.cleanup()

    def _time_commands(self, commands: list[str]) -> float:
        return self._run_commands(commands) - self._run_commands(
            ["?" * len(command) for command in commands]
        )

    def _run_commands(self, commands: list[str]) -> float:
        """Run `commands` and return the elapsed seconds.

        A malformed command is appended: its error on stderr signals that the others have finished.
        """
        stdin, stderr = self._process.stdin, self._process.stderr
        assert stdin and stderr
        start_time = time.perf_counter()
        stdin.write("\n".join([*commands, "match", ""]))
        stdin.flush()
        error_line = stderr.readline()
        if "malformed command" not in error_line:
            raise RuntimeError(f"Unexpected Fluxion error: {error_line}")
        return time.perf_counter() - start_time
