import json
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from threading import Barrier

import pytest

from graphmatch.jobspecs import RequestCache, parse_filter, parse_pattern, read_request
from graphmatch.model.counts import Count
from graphmatch.model.filters import Comparison
from graphmatch.model.request import Link, Phase, ResourceRequest, TaskGroup

ROOT = Path(__file__).parents[2]
JOBS = ROOT / "fixtures" / "jobs"
DOCUMENTED_REQUESTS = re.findall(
    r"```yaml\n(.*?)```", (ROOT / "docs/requests.md").read_text("utf-8"), re.S
)


def make_exclusive(resource_type, count=1, *children, **keys):
    return ResourceRequest(resource_type, Count.exactly(count), "exclusive", children, **keys)


def make_shared(resource_type, count=1, *children, **keys):
    return ResourceRequest(resource_type, Count.exactly(count), "shared", children, **keys)


def make_slot(count, *members, label="default", **keys):
    return make_shared("slot", count, *members, label=label, **keys)


def read_alternative(source, cache=None):
    (alternative,) = read_request(source, cache).alternatives
    return alternative


def make_jobspec(count=2, **system):
    cores = {"type": "slot", "count": count, "label": "t", "with": [{"type": "core", "count": 1}]}
    tasks = [{"command": ["app"], "slot": "t", "count": {"per_slot": 1}}]
    return {"version": 1, "resources": [cores], "tasks": tasks, "attributes": {"system": system}}


IN_CLUSTER_X = (
    Link("has-a", make_shared(None, name="cluster_X", distinct=False), True, (1, None)),
)
EXAMPLES = {
    "01-cores-anywhere": ([make_slot(10, make_exclusive("core"))], [1]),
    "02-four-cores-per-task": (
        [make_slot(10, make_shared("node", 1, make_exclusive("core", 4), distinct=False))],
        [1],
    ),
    "03-cores-of-one-node": (
        [
            make_shared("node", label="1", distinct=False),
            make_slot(10, make_exclusive("core", links=(Link("has-a", "1", True),))),
        ],
        [1],
    ),
    "04-one-task-on-four-nodes": ([make_slot(1, make_exclusive("node", 4))], [1]),
    "05-eight-tasks-on-two-nodes": ([make_slot(1, make_exclusive("node", 2))], [8]),
    "06-two-tasks-per-socket": ([make_slot(4, make_exclusive("socket"))], [2]),
    "07-shared-licence": (
        [
            ResourceRequest("license", sharing="job-exclusive", label="1", distinct=False),
            make_slot(10, make_exclusive("core", links=(Link("uses", "1"),))),
        ],
        [1],
    ),
    "08-nodes-of-a-cluster": ([make_slot(4, make_exclusive("node", links=IN_CLUSTER_X))], [1]),
    "08-nodes-of-a-cluster-cypher": (
        [make_slot(4, make_shared("node", 1, make_exclusive("core", 2), links=IN_CLUSTER_X))],
        [1],
    ),
    "08-nodes-of-a-cluster-oar": (
        [make_shared(None, 1, make_slot(4, make_exclusive("node")), name="Cluster_X")],
        [1],
    ),
    "09-nodes-with-a-gpu": ([make_slot(4, make_shared("node", 1, make_exclusive("gpu")))], [1]),
    "10-one-larger-task": (
        [
            make_slot(4, make_exclusive("node")),
            make_slot(1, make_exclusive("node", 4), label="default-2"),
        ],
        [1, 1],
    ),
}


@pytest.mark.parametrize("name", EXAMPLES)
def test_discussion_examples_parse_to_expected_trees(name):
    alternative = read_alternative(JOBS / f"{name}.yaml")
    assert (list(alternative.resources), [group.count for group in alternative.tasks]) == EXAMPLES[
        name
    ]


@pytest.mark.parametrize(
    "text", [*DOCUMENTED_REQUESTS, *(path.read_text() for path in sorted(JOBS.iterdir()))]
)
def test_bom_line_endings_and_case_are_ignored(text):
    request = read_request(text)
    assert request.warnings == ()
    assert read_request("\ufeff\r\n" + text.replace("\n", "\r\n") + "\r\n") == request
    assert read_request(text.replace("type:", "Type:").replace("Node", "NODE")) == request


@pytest.mark.parametrize(
    "source",
    [
        "slot=4/core=2",
        "{task_slot, count=4}-[has-a]->{Core, count=2}",
        "(:Slot {count: 4})-[:CONTAINS]->(:Core {count: 2})",
        "{tasks: 4, rspec: {type: Group, contains: {type: Core, count: 2-2}}}",
        "resources: [{type: slot, count: 4, with: [{type: core, count: {min: 2, max: 2}}]}]",
        {"tasks": 4, "rspec": "(Core: {count: 2})", "duration": float("inf")},
    ],
)
def test_dialects_parse_to_equal_requests(source):
    request = read_request(source)
    assert request == read_request({"tasks": 4, "rspec": {"type": "Core", "count": 2}})
    assert read_request(request.text) == request


def test_missing_slot_is_inserted():
    for text in ("node=40", "{type:Node, count: 40}"):
        assert read_alternative(text) == read_alternative("rspec: {type: Node, count: 40}")


def test_tasks_wildcard_divides_tasks_among_matches():
    alternative = read_alternative(
        "{tasks: 8, rspec: {type: Node, count: 2, tasks: *, contains: {type: Core, tasks: 2}}}"
    )
    assert alternative.resources == (make_shared("node", 2, make_slot(2, make_exclusive("core"))),)
    assert alternative.tasks == (TaskGroup("default", 2),)


def test_an_override_in_the_middle_splits_the_slot_and_its_labels():
    alternative = read_alternative("""
        tasks: 6
        rspec: [{type: Node, id: n}, {type: Ssd, links: <-[has-a]-(n)}]
        rspec-overrides: {task: 3-4, rspec: Gpu}
    """)
    assert [
        (resource_request.count.min, resource_request.children[0].label)
        for resource_request in alternative.resources
    ] == [
        (2, "n"),
        (2, None),
        (2, "n-2"),
    ]
    assert alternative.resources[2].children[1].links[0].target == "n-2"
    assert [group.slot for group in alternative.tasks] == [
        resource_request.label for resource_request in alternative.resources
    ]


def test_group_with_zero_tasks_has_slot_but_no_task_group():
    alternative = read_alternative(
        "task-groups: [{name: a, tasks: 2, rspec: Core}, {name: b, tasks: 0, rspec: Licence}]"
    )
    assert alternative.resources == (
        make_slot(2, make_exclusive("core"), label="a"),
        make_slot(1, make_exclusive("license"), label="b"),
    )
    assert alternative.tasks == (TaskGroup("a"),)


def test_slot_uses_link_keeps_license_and_makes_node_a_member():
    license_link = Link("uses", make_shared("license", per="job", distinct=False))
    assert parse_pattern("(s:Slot)-[uses]->{licence}, (s)-[uses]->{node}") == (
        make_slot(1, make_shared("node", distinct=False), label="s", links=(license_link,)),
    )


def test_flux_default_sharing():
    inner = make_shared("node", 1, make_exclusive("core"))
    assert read_alternative("[rack/slot/node{-x}/core;node{x}/gpu]").resources == (
        make_shared("rack", 1, make_slot(1, inner)),
        make_exclusive("node", 1, make_exclusive("gpu")),
    )


@pytest.mark.parametrize(
    ("text", "count", "unit"),
    [
        ("4+", Count(4, None), None),
        ("'[1-64:2:*]'", Count(1, 64, "*", 2), None),
        ("'4,9,16'", Count(4, 16, values=(4, 9, 16)), None),
        ("[3, 1, 2]", Count(1, 3), None),
        ("1.5 GB/s", Count.exactly(1.5), "GB/s"),
        ("8-32GiB", Count(8, 32), "GiB"),
        ("1e15", Count.exactly(10**15), None),
    ],
)
def test_counts(text, count, unit):
    resource_request = (
        read_alternative(f"rspec: {{type: Memory, count: {text}}}").resources[0].children[0]
    )
    assert (resource_request.count, resource_request.unit) == (count, unit)


def test_job_keys():
    keys = {
        "layout": "Pack",
        "spares": 1,
        "power": "200 kW",
        "work": "20 core-hours",
        "lease": "1m",
    }
    request = read_request(make_jobspec("2-8", **keys))
    assert request == read_request(
        {"task-groups": [{"name": "t", "tasks": "2-8", "rspec": "Core"}]} | keys
    )
    (alternative,) = request.alternatives
    assert (alternative.layout, alternative.spares, alternative.power, alternative.work) == (
        "pack",
        1,
        200_000,
        72_000,
    )
    assert request.lease == 60
    assert (
        read_alternative("{tasks: 2-8, rspec: {type: Core, count: 4}, work: 20 core-hours}").work
        == 18_000
    )


def test_phase_is_parsed_to_seconds():
    alternative = read_alternative(
        "{duration: 2h, rspec: {type: Node, phase: {offset: -30m, length: 1m, every: 5m}}}"
    )
    assert alternative.resources[0].children[0].phase == Phase(-1800, 60, 300)


@pytest.mark.parametrize(
    ("constraint", "text"),
    [
        ({"properties": ["ssd", "^slow"]}, "ssd and not slow"),
        (
            {"or": [{"ranks": ["0-1", "4"]}, {"hostlist": ["n[1-2]"]}]},
            "rank in [0,1,4] or name in [n1,n2]",
        ),
        ({"not": [{"properties": ["a", "b"]}]}, "not (a and b)"),
        ({"not": []}, "false"),
        ({"or": []}, None),
        ({}, None),
    ],
)
def test_constraints(constraint, text):
    assert read_alternative(make_jobspec(constraints=constraint)).constraint == (
        text and parse_filter(text)
    )


def test_any_of_items_inherit_options():
    first, second = read_request(
        "{any-of: [{rspec: Gpu, duration: 1h, where: b}, node], duration: 2h, where: a}"
    ).alternatives
    assert (first.duration, first.constraint) == (3600, parse_filter("a and b"))
    assert second == replace(
        read_alternative("node"), duration=7200, constraint=Comparison("a", "has")
    )


def test_xor_slots():
    alternatives = read_request(JOBS / "flux-gpus-or-cores.yaml").alternatives
    assert [(alternative.name, alternative.tasks) for alternative in alternatives] == [
        (n, (TaskGroup(n),)) for n in ("accelerated", "plain")
    ]
    nested = read_request("[a/[xor_slot{p}/x;xor_slot{q}/y];b/[xor_slot{r}/x;xor_slot{s}/y]]")
    assert [alternative.name for alternative in nested.alternatives] == ["p+r", "p+s", "q+r", "q+s"]


def test_passthrough_attributes_are_stored_without_secrets():
    document = make_jobspec(
        queue="q", duraton=5, environment={"KEY": "secret"}, files={"f": "secret"}
    )
    document["tasks"][0] |= {"slot": "other", "attributes": {"environment": {"KEY": "secret"}}}
    request = read_request(document)
    assert request.attributes["system"] == {"queue": "q", "duraton": 5}
    assert request.attributes["tasks"][0]["command"] == ["app"]
    assert "secret" in request.text and "secret" not in str(request.attributes)
    assert 'Did you mean "duration"' in request.warnings[0] and '"other"' in request.warnings[1]
    assert request.alternatives[0].tasks == (TaskGroup("t"),)


def test_equal_resources_are_lowered_once():
    cache = RequestCache()
    first, second, third = (
        read_alternative(json.dumps(make_jobspec(count, duration=duration)), cache)
        for count, duration in [(2, 1), (2, 9), (3, 9)]
    )
    assert first.resources is second.resources and first.tasks is second.tasks
    assert (first.duration, second.duration, third.resources[0].count.min) == (1, 9, 3)


@pytest.mark.parametrize("make_cache", [RequestCache, lambda: None])
def test_resources_are_not_shared_without_a_common_cache(make_cache):
    first, second = (read_alternative(make_jobspec(), make_cache()) for _ in range(2))
    assert first == second and first.resources is not second.resources


def test_cache_evicts_the_least_recently_used_entry():
    cache = RequestCache(max_entries=2)
    resources = [
        read_alternative(make_jobspec(count), cache).resources for count in (1, 2, 1, 3, 1, 2)
    ]
    assert resources[4] is resources[0] and resources[5] is not resources[1]


def test_threads_that_miss_the_cache_together_get_the_same_resources():
    barrier = Barrier(4, timeout=30)

    class SynchronizedCache(RequestCache):
        def add(self, key, bodies):
            barrier.wait()
            return super().add(key, bodies)

    cache = SynchronizedCache()
    with ThreadPoolExecutor(4) as executor:
        first, *others = executor.map(read_alternative, [make_jobspec()] * 4, [cache] * 4)
    assert all(other.resources is first.resources for other in others)


def test_json_loads_neither_lark_nor_yaml():
    code = (
        "import sys; from graphmatch.jobspecs import read_request; read_request(sys.argv[1]);"
        "print({'lark', 'yaml'} & set(sys.modules))"
    )
    output = subprocess.check_output(
        [sys.executable, "-c", code, json.dumps(make_jobspec())], text=True
    )
    assert output.strip() == "set()"


def test_large_request_is_within_limits():
    groups = [{"name": f"g{n}", "tasks": 1000, "rspec": ["Core", "Gpu"]} for n in range(1000)]
    assert (
        sum(
            resource_request.count.min
            for resource_request in read_alternative({"task-groups": groups}).resources
        )
        == 1_000_000
    )
