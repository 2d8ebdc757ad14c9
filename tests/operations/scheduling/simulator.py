"""FCFS and EASY backfill on a number of identical processors. It imports nothing of the product."""

import random
from typing import NamedTuple


class TraceJob(NamedTuple):
    id: str
    submit: int
    run_time: int
    size: int
    time_limit: int


def generate_trace(seed, processor_count, job_count):
    """Return jobs that overload the machine. Many end before their limit, some at equal times."""
    rng, submit, jobs = random.Random(seed), 0, []
    for index in range(job_count):
        submit += rng.choice([0, 0, 5, 10, 30])
        size = min(processor_count, int(processor_count ** rng.random()) + (rng.random() < 0.1))
        run_time = 10 * rng.randint(1, 20)
        time_limit = run_time * rng.choice([1, 1, 2, 5])
        jobs.append(TraceJob(f"t{index}", submit, run_time, size, time_limit))
    return jobs


def run_event_loop(trace, run_pass):
    """Return each job's start. `run_pass(now, ended, queue)` returns the jobs that it starts."""
    arrivals, queue, running, starts = list(trace), [], [], {}
    while arrivals or running:
        ends = [starts[job.id] + job.run_time for job in running]
        now = min(ends + [job.submit for job in arrivals[:1]])
        ended = [job for job, end in zip(running, ends, strict=True) if end == now]
        while arrivals and arrivals[0].submit == now:
            queue.append(arrivals.pop(0))
        started = run_pass(now, ended, queue)
        starts |= {job.id: now for job in started}
        running = [job for job in running if job not in ended] + started
        queue = [job for job in queue if job not in started]
    return starts


def simulate_starts(trace, processor_count, backfill):
    expected_ends = {}

    def run_pass(now, ended, queue):
        for job in ended:
            del expected_ends[job]
        free_count = processor_count - sum(job.size for job in expected_ends)
        started, shadow_time, extra_count = [], None, 0
        for job in queue:
            if shadow_time is None and job.size > free_count:
                if backfill == "fcfs":
                    break
                for shadow_time in sorted(expected_ends.values()):
                    ending = (each for each, end in expected_ends.items() if end <= shadow_time)
                    extra_count = free_count + sum(each.size for each in ending) - job.size
                    if extra_count >= 0:
                        break
                continue
            is_long = shadow_time is not None and now + job.time_limit > shadow_time
            if job.size <= free_count and not (is_long and job.size > extra_count):
                extra_count -= job.size * is_long
                free_count -= job.size
                expected_ends[job] = now + job.time_limit
                started.append(job)
        return started

    return run_event_loop(trace, run_pass)
