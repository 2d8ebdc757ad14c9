"""The data that the workbench routes serve."""

import random

import pytest

import graphmatch
from graphmatch.service.workbench.drawing import build_drawing

NODE = "/cluster_X/rack0/node0"


def get_holds_by_job(cluster):
    survey = cluster.survey()

    def get_part_name(anchor, part):
        path, blueprint, _ = survey["anchors"][anchor]
        return survey["blueprints"][blueprint]["parts"][part]["name"] or path

    return {
        job["id"]: {get_part_name(anchor, part): amount for anchor, part, amount in job["holds"]}
        for job in survey["jobs"]
    }


def test_the_survey_has_what_is_held_now(small):
    small.allocate("{rspec: Node, duration: 10}", job_id="overruns", now=0)
    small.allocate("rspec: Core", job_id="nested", within="overruns", now=1)
    small.reserve("{rspec: Node, duration: 10}", job_id="later", start=500, now=2)
    small.maintain("node7", 5, 200, job_id="window", now=3)
    small.release(small.allocate("rspec: Core", now=4), now=5)
    request = """
        rspec: {type: Node, contains: [Core, {type: Memory, count: 8}]}
        job-resources: {type: License, phase: {offset: 60}}
        duration: 100
    """
    small.allocate(request, job_id="mixed", now=50)
    mixed = {"core0": None, "memory0": 8}
    others = {"overruns": {NODE: None}, "window": {"/cluster_X/rack1/node7": None}}
    assert get_holds_by_job(small) == others | {"mixed": mixed}
    small.extend("mixed", 1, now=120)
    assert get_holds_by_job(small) == others | {"mixed": mixed | {"/matlab": 1}}


def test_a_repeated_survey_equals_that_of_a_new_connection(small):
    rng, live_ids = random.Random(0), []
    with graphmatch.connect() as writer:
        changes = [
            lambda now: live_ids.append(writer.allocate("slot=2/core", now=now).id),
            lambda now: writer.grow(rng.choice(live_ids), 1, now=now),
            lambda now: writer.release(live_ids.pop(), now=now),
            lambda now: writer.set_status("node7", rng.choice(["up", "drained"]), now=now),
            lambda now: writer.reserve("{rspec: GPU, duration: 2}", start=now + 1, now=now),
            lambda now: (changes[1](now), writer.prune(0, now=now)),
        ]
        for now in range(1, 41):
            (rng.choice(changes) if live_ids else changes[0])(now)
            with graphmatch.connect() as new_connection:
                assert small.survey() == new_connection.survey(), now


def test_the_timeline_keeps_live_jobs_and_the_latest_history(small):
    small.allocate("rspec: Core", job_id="live", now=0)
    for name in ("old", "new"):
        small.release(small.allocate("{rspec: Core, duration: 99}", job_id=name, now=1), now=7)
    small.release(small.reserve("{rspec: Core, duration: 9}", start=50, now=8), now=9)

    def list_spans(timeline):
        return [(job["id"], job["start"], job["end"]) for job in timeline["jobs"]]

    complete, truncated = small.timeline(), small.timeline(2)
    assert list_spans(complete) == [("live", 0, None), ("new", 1, 7), ("old", 1, 7)]
    assert (complete["now"], complete["truncated"]) == (9, False)
    assert (list_spans(truncated), truncated["truncated"]) == (list_spans(complete)[:2], True)


def test_a_drawing_has_all_link_types_and_merges_cores(small):
    request = "rspec: [{type: Core, count: 3}, {type: Power, count: 250}]"
    drawing = build_drawing(small, small.allocate(request))
    boxes = {box["title"]: (box["role"], box["note"]) for box in drawing["nodes"]}
    near = dict.fromkeys(["cluster_X", "rack0", "node0", "socket0", "switch0"], ("near", ""))
    assert boxes == near | {"core[0-2]": ("owned", ""), "pdu0": ("debited", "250 of 20000 W")}
    links = {tuple(edge.values()) for edge in drawing["edges"]}
    assert {("HAS_A", "/switch0", NODE), ("USES", "/cluster_X/rack0", "/pdu0")} < links
    assert len(links) == 6


def test_the_drawing_of_a_large_job_is_truncated(site):
    job = site.allocate("{tasks: 30, rspec: Node, job-resources: {type: License, name: ansys}}")
    drawing = build_drawing(site, job)
    held_titles = [box["title"] for box in drawing["nodes"] if box["role"] != "near"]
    assert sorted(held_titles) == ["ansys", *(f"cpu0{number}" for number in range(1, 9))]
    assert drawing["omitted"] == 22


@pytest.mark.parametrize("route", ["map", "timeline", "resource?path=/matlab", "lessons"])
def test_data_needs_a_token(small, served, route):
    with served.http(None) as anonymous, served.http("read") as reader:
        assert anonymous.get(f"/v1/workbench/{route}").status_code == 401
        assert reader.get(f"/v1/workbench/{route}").status_code == 200


def test_only_the_pages_own_files_are_served(served):
    with served.http(None) as http:
        assert "default-src 'none'" in http.get("/").headers["content-security-policy"]
        assert http.get("/static/d3.js").headers["content-type"].startswith("text/javascript")
        assert http.get("/static/..%2Ffiles.py").status_code == 404
        assert http.get("/static/files.py").status_code == 404
