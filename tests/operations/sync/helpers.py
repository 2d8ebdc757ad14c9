"""Snapshots of the made-up Slurm site."""

from graphmatch.config import DATA_DIRECTORY

SLURM_DIRECTORY = DATA_DIRECTORY / "fixtures/slurm"
FILES = [SLURM_DIRECTORY / name for name in ("nodes.txt", "jobs.txt", "reservations.txt")]
NOW = 1748856600  # 2025-06-02T09:30 in UTC
DAY = 86400
NO_JOBS = "No jobs in the system"


def format_job(
    job_id, details, state="RUNNING", start="08:00", end="12:00", licenses="(null)", extra=""
):
    return (
        f"JobId={job_id} JobName=a\n UserId=user1(1001) GroupId=users(100)\n"
        f" JobState={state} {extra}\n"
        f" StartTime=2025-06-02T{start}:00 EndTime=2025-06-02T{end}:00\n"
        f" Nodes={details}\n Licenses={licenses}\n\n"
    )


def summarize_report(report):
    summary = report.to_dict()
    summary["load"] = summary["load"] and {
        k: summary["load"][k] for k in ("added", "changed") if summary["load"][k]
    }
    return {name: value for name, value in summary.items() if value}
