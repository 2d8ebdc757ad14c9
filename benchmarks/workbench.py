"""The workbench's first view in Chromium, against `graphmatch jobs` on the same cluster."""

import argparse
import subprocess
import sys
from statistics import median

import graphmatch
from benchmarks import clusters
from benchmarks.matchers import GraphmatchAdapter
from benchmarks.timing import print_table, time_call, use_temporary_home
from benchmarks.workloads import fill_cluster
from tests.service.harness import run_service
from tests.service.workbench.browser import start_chromium

_REPEAT_COUNT = 7
# Resolves with the milliseconds from the start of the navigation to the frame after the tiles.
_WAIT_FOR_TILES = """
const finish = arguments[0];
const check = () => requestAnimationFrame(
  document.querySelector(".tile") ? () => setTimeout(() => finish(performance.now())) : check);
check();
"""


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.workbench", description=__doc__)
    parser.add_argument("--nodes", type=int, default=10_240)
    node_count = parser.parse_args().nodes
    with use_temporary_home() as home, graphmatch.connect() as cluster:
        cluster.load(clusters.build_regular_cluster(node_count))
        fill_cluster(GraphmatchAdapter(cluster), node_count, {})
        with run_service(cluster, home) as served, start_chromium() as browser:
            page_times = []
            for _ in range(_REPEAT_COUNT):
                cluster.allocate_many(["slot/core"] * 20)  # the map is not the one last served
                browser.get("about:blank")
                browser.get(f"{served.url}/#token={served.tokens['read']}")
                page_times.append(float(browser.execute_async_script(_WAIT_FOR_TILES)))
        command = [sys.executable, "-m", "graphmatch", "jobs"]
        command_times = [
            time_call(lambda: subprocess.run(command, check=True, capture_output=True)) * 1e3
            for _ in range(_REPEAT_COUNT)
        ]
        title = f"{node_count:,} nodes and {len(cluster.jobs('allocated')):,} jobs"
    rows = [
        ["The first view, of a new service", page_times[0]],
        ["The first view, later", median(page_times[1:])],
        ["`graphmatch jobs`", median(command_times)],
    ]
    print_table(title, ["What", "ms"], rows)


if __name__ == "__main__":
    main()
