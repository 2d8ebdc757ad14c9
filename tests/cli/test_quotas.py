"""The `quota` commands."""


def test_set_list_and_remove(small, run_cli):
    run_cli("quota set chemistry GPU=2 'memory = 1 TB' --owner 'ada, bob' --owner eve")
    run_cli("allocate Gpu --owner bob")
    assert run_cli("quota list").stdout.split("\n")[1].split() == [
        *("chemistry", "gpu", "1", "2", "ada,bob,eve")
    ]
    assert run_cli("quota list --json").json == [quota.to_dict() for quota in small.quotas()]
    assert '"chemistry" limits gpu' in run_cli("allocate gpu=2 --owner ada", status=1).stderr
    assert "TYPE=AMOUNT" in run_cli("quota set a gpu 2 --owner ada", status=2).stderr
    assert 'Did you mean "chemistry"' in run_cli("quota remove chemistri", status=2).stderr
    run_cli("quota remove chemistry")
    assert small.quotas() == []
