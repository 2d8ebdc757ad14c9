"""Builders of small traces and clusters."""

from pathlib import Path

WEEK = Path(__file__).parents[2] / "fixtures" / "traces" / "week.sacct"


def format_swf_job(number, submit, run_time, size, *, limit=-1, wait=-1, user=-1):
    fields = (number, submit, wait, run_time, -1, -1, -1, size, limit, -1, 1, user)
    return " ".join(map(str, fields)) + " -1" * 6


def write_lines(directory, lines, name="trace.swf"):
    (directory / name).write_text("".join(f"{line}\n" for line in lines))
    return directory / name


def build_cluster(node_count, core_count=1):
    node = {"type": "node", "count": node_count}
    return {"resources": [node | {"contains": [{"type": "core", "count": core_count}]}]}


def get_column(result, name, run_index=0):
    frame = result.to_polars()
    return frame.filter(frame["run"] == result.runs[run_index]["name"])[name].to_list()
