"""After a line on stdin, allocate until no resource is free, and print the kept jobs as JSON."""

import json
import os
import sys
from itertools import cycle, islice

import graphmatch

REQUESTS = [
    {"rspec": "Node"},
    {"tasks": 3, "rspec": "Core"},
    {"rspec": "Core", "job-resources": [{"type": "license", "name": "matlab"}]},
    {"rspec": {"type": "license", "name": "matlab", "count": 2}},
]
ROUNDS = int(os.environ.get("GRAPHMATCH_RACE_ROUNDS", "24"))
FINAL_REQUESTS = [{"rspec": "Core"}, {"rspec": {"type": "license", "name": "matlab"}}]

with graphmatch.connect() as cluster:
    client_index = int(sys.argv[1])
    cluster.allocate_many(REQUESTS, dry_run=True)
    print("ready", flush=True)
    input()
    kept_jobs = []
    for round_index, request in enumerate(
        islice(cycle(REQUESTS), client_index, client_index + ROUNDS)
    ):
        (job,) = cluster.allocate_many([request])
        if isinstance(job, graphmatch.Job) and (round_index % 3 or round_index < ROUNDS - 12):
            cluster.release(job)
        elif isinstance(job, graphmatch.Job):
            kept_jobs.append(job)
    while new_jobs := [
        j for j in cluster.allocate_many(FINAL_REQUESTS * 2) if isinstance(j, graphmatch.Job)
    ]:
        kept_jobs += new_jobs
    print(json.dumps([job.to_dict() for job in kept_jobs]))
