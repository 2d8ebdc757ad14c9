import pytest

from graphmatch.store.audit import GraphAudit
from graphmatch.store.ledger import read_ledger
from tests.operations.admin.databases import open_database
from tests.operations.admin.sample_cluster import (
    CORE,
    NODE0,
    NODE1,
    NODE2,
    NODE3,
    RACK0,
    RACK1,
    populate_cluster,
)

MEMORY = f"{NODE1}/socket0/memory0"


def build_hold_statement(job, path, anchor, amount=1, exclusive=True):
    return (
        f"MATCH (j:Job {{id: '{job}'}}), (r:Resource {{path: '{path}'}}) "
        f"CREATE (j)-[:HOLDS {{amount: {amount}, exclusive: {exclusive}, start: j.start, "
        f"end: j.end, _anchor: '{anchor}'}}]->(r)"
    )


def build_resource_update(path, change):
    return f"MATCH (r:Resource {{path: '{path}'}}) {change}"


def build_job_update(name, change):
    return f"MATCH (j:Job {{id: '{name}'}}) {change}"


def build_edge_statement(source, edge_type, target):
    ends = f"(a:Resource {{path: '{source}'}}), (b:Resource {{path: '{target}'}})"
    return f"MATCH {ends} CREATE (a)-[:{edge_type}]->(b)"


def build_start_update(start):
    return build_job_update(
        "later", f"SET j.start = {start} WITH j MATCH (j)-[h]->() SET h.start = {start}"
    )


# The corrupting statement, the violation's kind, and a job or path that the violation names.
CORRUPTIONS = [
    ("CREATE (:LedgerPendingJob {id: '9'})", "job", None),
    (build_hold_statement("parts", NODE0, NODE0), "double-booking", "whole"),
    (build_hold_statement("parts", f"{NODE0}/socket1/core9", NODE0), "double-booking", "parts"),
    (build_hold_statement("parts", NODE0, NODE0, exclusive=False), "double-booking", NODE0),
    (build_hold_statement("whole", RACK0, RACK0), "double-booking", RACK0),
    (
        build_hold_statement("parts", f"{NODE0}/socket0/memory0", NODE0, 1, False),
        "double-booking",
        "whole",
    ),
    (build_start_update(109), "double-booking", "later"),
    (build_hold_statement("whole", MEMORY, NODE1, 25, False), "overdrawn", MEMORY),
    (build_hold_statement("parts", "/matlab", "/matlab", 7, False), "overdrawn", "whole"),
    (
        build_job_update("j1", "MATCH (j)-[h {phase: true}]->() SET h.amount = 7, h.start = 100"),
        "overdrawn",
        "j1",
    ),
    (build_hold_statement("child", f"{NODE2}/socket0/core0", NODE2), "nesting", "child"),
    (build_hold_statement("child", "/matlab", "/matlab", 5, False), "nesting", "/matlab"),
    (build_job_update("child", "SET j.end = 999"), "nesting", "whole"),
    (build_job_update("child", "MATCH (j)-[w:WITHIN]->() DELETE w"), "nesting", "child"),
    (build_job_update("child", "SET j.parent = 'past'"), "nesting", "past"),
    (build_hold_statement("past", NODE2, NODE2), "hold", "past"),
    (build_job_update("later", "MATCH (j)-[h]->() DELETE h"), "hold", NODE0),
    (build_job_update("later", "MATCH (j)-[h]->() SET h.end = 301"), "hold", "later"),
    (build_job_update("later", f"MATCH (j)-[h]->() SET h._anchor = '{NODE1}'"), "hold", "later"),
    (build_job_update("later", "MATCH (j)-[h]->() SET h.amount = 2"), "hold", "later"),
    (build_job_update("later", "CREATE (j)-[:HOLDS]->(:Other)"), "hold", "later"),
    (build_resource_update(NODE2, "CREATE (:Other)-[:HOLDS]->(r)"), "hold", NODE2),
    (build_job_update("parts", "MATCH (j)-[h:HELD]->() REMOVE h.dropped"), "history", "parts"),
    ("MATCH (r:Retired) REMOVE r:Retired", "history", "gone"),
    (build_job_update("later", "SET j.state = 'paused'"), "job", "later"),
    (build_job_update("later", "REMOVE j._due"), "job", "later"),
    (build_job_update("past", "REMOVE j.released"), "job", "past"),
    (build_job_update("j1", "REMOVE j._phase_ends"), "job", "j1"),
    (build_resource_update(NODE1, "SET r.free_core = 16"), "free-count", NODE1),
    (build_resource_update(NODE1, "SET r.free_memory = 128"), "free-count", NODE1),
    (build_resource_update(NODE2, "REMOVE r.free_gpu"), "free-count", NODE2),
    (build_resource_update(NODE2, "SET r._order = r._order + 1"), "free-count", NODE2),
    (build_resource_update(NODE0, "SET r._next_end = 999"), "free-count", NODE0),
    (build_resource_update(CORE, "SET r.status = 'down'"), "status", CORE),
    (build_resource_update(NODE2, "SET r._down = ['']"), "status", NODE2),
    (
        build_resource_update(f"{RACK1}/node5", "SET r.status = 'asleep'"),
        "status",
        f"{RACK1}/node5",
    ),
    (
        build_resource_update(f"{NODE2}/socket0/core1", "DETACH DELETE r"),
        "resource",
        f"{NODE2}/socket0/core1",
    ),
    (build_resource_update(MEMORY, "SET r.size = 65"), "resource", MEMORY),
    (build_resource_update(CORE, "REMOVE r:Core"), "resource", CORE),
    ("CREATE (:Resource {path: '/stray'})", "resource", "/stray"),
    (build_edge_statement(RACK1, "CONTAINS", NODE3), "containment", NODE3),
    (build_resource_update(CORE, "MATCH (r)<-[e:CONTAINS]-() DELETE e"), "containment", CORE),
    (build_edge_statement(CORE, "CONTAINS", "/cluster_X"), "containment", "/cluster_X"),
    (build_edge_statement(NODE0, "HAS_A", "/switch0"), "edge", "/switch0"),
    (build_edge_statement("/pdu0", "USES", RACK0), "edge", "/pdu0"),
    (build_edge_statement("/switch0", "HAS_A", NODE0), "edge", NODE0),
    (build_resource_update(NODE0, "CREATE (r)-[:USES]->(:Other)"), "edge", NODE0),
    (build_edge_statement(NODE2, "USES", "/matlab"), "blueprint", NODE2),
    (build_resource_update("/matlab", "SET r.size = 11"), "blueprint", "/matlab"),
    (build_resource_update(NODE2, "SET r.rank = 99"), "blueprint", NODE2),
    (
        build_resource_update("/pdu0", "MATCH (b:Blueprint {id: r._blueprint}) DELETE b"),
        "blueprint",
        "/pdu0",
    ),
    (
        build_resource_update("/pdu0", "MATCH (b:Blueprint {id: r._blueprint}) SET b.text = '['"),
        "blueprint",
        "/pdu0",
    ),
    (build_resource_update("/matlab", "DETACH DELETE r"), "ledger", None),
    ("MATCH (e:LedgerEvent {id: 1}) DELETE e", "ledger", None),
    ("MATCH (e:LedgerEvent {id: 3}) SET e.id = 4", "ledger", None),
    ("MATCH (l:Ledger) SET l.events = l.events + 1", "ledger", None),
    ("MATCH (l:Ledger) SET l.jobs = 0", "ledger", "j1"),
    ("MATCH (l:Ledger) SET l.due = 9999", "ledger", "later"),
    (build_job_update("past", "SET j._number = 2"), "ledger", None),
    ("CREATE (:LedgerSubscriber {id: 'a', acknowledged: 999})", "ledger", None),
    (build_job_update("later", "SET j._details = '{'"), "unreadable", None),
    (build_resource_update(NODE2, "REMOVE r._line"), "unreadable", None),
]


@pytest.fixture(scope="module")
def audit_corruption(_connection):
    """A function that runs a statement on the sample cluster, audits it, and rolls back."""
    _connection.reset()
    populate_cluster(_connection)
    database = open_database()

    def audit_after(statement):
        def run_audit(transaction):
            transaction.should_commit = False
            transaction.run(statement, {})
            audit, ledger = GraphAudit(), read_ledger(transaction, None)
            audit.scan(transaction, ledger)
            audit.update(transaction, ledger, [])
            return audit.list_violations(ledger, 20)

        return database.run_transaction(run_audit)

    yield audit_after
    database.close()


@pytest.mark.parametrize(("statement", "kind", "subject"), CORRUPTIONS)
def test_corruption_is_detected(audit_corruption, statement, kind, subject):
    violations = audit_corruption(statement)
    assert any(v.kind == kind and subject in (None, *v.paths, *v.jobs) for v in violations), (
        violations
    )


@pytest.mark.parametrize(
    "change",
    [
        "RETURN 0",
        build_start_update(110),
        build_hold_statement("later", "/matlab", "/matlab", 10, False),
        "CREATE (:Note)-[:CONTAINS]->(:Note)",
    ],
)
def test_adjacent_holds_and_unrelated_nodes_are_valid(audit_corruption, change):
    assert audit_corruption(change) == []


def test_an_empty_database_has_no_violations(cluster):
    assert cluster.check() == []


def test_an_overrun_may_overlap_a_reservation_but_never_an_allocation(small, tamper):
    small.adopt("over", ["node0"], 0, 10, now=0)
    small.adopt("next", ["node0"], 10, 99, now=0)
    small.adopt("other", ["node1"], 50, 60, now=50)
    assert small.check() == []
    tamper(build_hold_statement("other", NODE0, NODE0))
    assert {"over", "other"} in [set(violation.jobs) for violation in small.check()]


def test_a_violation_converts_to_str_and_dict(small, tamper):
    tamper(build_resource_update(NODE0, "SET r.free_gpu = 1"))
    (violation,) = small.check()
    message = f"{NODE0} has free_gpu = 1, but its holds make it 2."
    assert str(violation) == message
    assert violation.to_dict() == {
        "kind": "free-count",
        "message": message,
        "paths": [NODE0],
        "jobs": [],
    }
