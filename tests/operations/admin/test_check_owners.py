def test_owner_exclusive_job_on_a_shared_node_is_a_violation(small, tamper):
    small.allocate("core", job_id="a", owner="ada")
    small.allocate("core", job_id="b", owner="ada")
    tamper("MATCH (j:Job {id: 'a'}) SET j.owner_exclusive = true")
    assert small.check() == []
    tamper("MATCH (j:Job {id: 'b'}) SET j.owner = 'bob'")
    assert [(item.kind, item.jobs) for item in small.check()] == [("double-booking", ("a", "b"))]
