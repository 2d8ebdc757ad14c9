"""The result of a replay, and its conversions."""

import csv
import math
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO, Any

from graphmatch.formats.cells import format_spreadsheet_cell
from graphmatch.formats.data_frames import DataFrameSource
from graphmatch.simulation.metrics import list_started_indexes, summarize_run
from graphmatch.simulation.runs import RunResult
from graphmatch.simulation.tables import build_comparison_table
from graphmatch.simulation.trace import Trace, format_skipped
from graphmatch.writers.html_elements import render_table
from graphmatch.writers.text import format_count
lazy from graphmatch.simulation.report import render_report

JOB_COLUMNS = (
    *("run", "job", "submit", "start", "end", "wait", "user", "nodes", "switches"),
    *("time_limit", "predicted_start", "recorded_submit", "recorded_wait"),
)
NOT_MODELLED = (
    "The queue is in order of submission: the site's priorities and fair share are not modelled."
)
_PLAIN_ID = re.compile(r"0|[1-9][0-9]{0,14}([_+~][0-9]+)*")  # a spreadsheet leaves it as it is


class Replay(DataFrameSource):
    """`runs` has a dict of settings and metrics for each run, as in `to_dict`.

    `to_pandas` and `to_polars` return the rows of `jobs.csv`.
    """

    def __init__(self, trace: Trace, results: Sequence[RunResult]) -> None:
        self._trace, self._results = trace, results
        self.runs = [summarize_run(trace, result) for result in results]

    @property
    def title(self) -> str:
        return f"{Path(self._trace.source).name}: {format_count(len(self._trace), 'job')}"

    @property
    def notes(self) -> list[str]:
        """What was skipped, what to beware of, and what a replay does not model."""
        trace, notes = self._trace, []
        if trace.skipped:
            notes.append(f"Skipped records: {format_skipped(trace.skipped)}.")
        notes += trace.warnings
        run_names: dict[str, list[str]] = {}
        for result in self._results:
            skipped = [f"Skipped jobs: {format_skipped(result.skipped)}."] * bool(result.skipped)
            for note in skipped + result.warnings:
                run_names.setdefault(note, []).append(result.settings.name)
        for note, names in run_names.items():
            notes.append(note if len(names) == len(self.runs) else f"{', '.join(names)}: {note}")
        if self._results[0].settings.feedback and any(map(math.isnan, trace.waits)):
            notes.append("Where the trace has no wait, feedback assumes that there was none.")
        return [*notes, NOT_MODELLED]

    def to_dict(self) -> dict[str, Any]:
        return {
            "trace": self._trace.source,
            "jobs": len(self._trace),
            "skipped": dict(self._trace.skipped),
            "feedback": self._results[0].settings.feedback,
            "runs": self.runs,
            "notes": self.notes,
        }

    def write_files(self, output_directory: Path | str) -> None:
        """Write `jobs.csv` and `report.html`, creating `output_directory` if necessary."""
        directory = Path(output_directory)
        directory.mkdir(parents=True, exist_ok=True)
        with (directory / "jobs.csv").open("w", encoding="utf-8", newline="") as file:
            self._write_csv(file)
        report = render_report(self.title, self._trace, self._results, self.runs, self.notes)
        (directory / "report.html").write_text(report, encoding="utf-8")

    def iter_jobs(self) -> Iterator[tuple[Any, ...]]:
        """Yield the values of `JOB_COLUMNS` for each job that ran, run by run."""
        trace = self._trace
        for result in self._results:
            submit_times, start_times, predicted_starts, node_counts, switch_counts = result.jobs
            for index in list_started_indexes(result):
                submit_time, start = submit_times[index], start_times[index]
                end = start + trace.run_times[index]
                yield (
                    result.settings.name,
                    trace.ids[index],
                    *map(_to_number, (submit_time, start, end, start - submit_time)),
                    trace.users[index],
                    node_counts[index],
                    switch_counts[index] or None,
                    _to_number(trace.time_limits[index]),
                    _to_number(predicted_starts[index]),
                    _to_number(trace.submit_times[index]),
                    _to_number(trace.waits[index]),
                )

    def __repr__(self) -> str:
        return f"<Replay of {self.title}; {format_count(len(self.runs), 'run')}>"

    def _repr_html_(self) -> str:
        columns, *rows = build_comparison_table(self.runs)
        return render_table(columns, rows, len(rows))

    def _group_by_column(self) -> dict[str, list[Any]]:
        columns: list[list[Any]] = [[] for _ in JOB_COLUMNS]
        for row in self.iter_jobs():
            for column, value in zip(columns, row, strict=True):
                column.append(value)
        return dict(zip(JOB_COLUMNS, columns, strict=True))

    def _write_csv(self, file: IO[str]) -> None:
        # Quotes keep a cell whole where the list separator is a semicolon or a tab.
        writer = csv.writer(file, quoting=csv.QUOTE_STRINGS)
        file.write(",".join(JOB_COLUMNS) + writer.dialect.lineterminator)
        shared_texts = (*(run["name"] for run in self.runs), *set(self._trace.users))
        cells = {text: text and _escape_cell(text) for text in shared_texts}
        for row in self.iter_jobs():
            writer.writerow(
                (cells[row[0]], _escape_cell(row[1]), *row[2:6], cells[row[6]], *row[7:])
            )


def _to_number(seconds: float) -> float | None:
    """Return `seconds` as an int if it is whole, and None if it is NaN."""
    if seconds.is_integer():
        return int(seconds)
    return None if math.isnan(seconds) else round(seconds, 6)


def _escape_cell(text: str) -> str:
    return text if _PLAIN_ID.fullmatch(text) else format_spreadsheet_cell(text)
