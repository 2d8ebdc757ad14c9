import pytest

from graphmatch import GraphmatchError


def test_an_owner_sets_the_end_and_only_an_admin_forces_it(small, service):
    with service.client("submit") as ada, service.client("other") as bob:
        job = ada.allocate({"tasks": 8, "rspec": "Node"})
        assert ada.set_end(job, job.start + 60).end == pytest.approx(job.start + 60)
        reservation = bob.reserve({"rspec": "Node", "duration": 60})
        for client, force, message in ((bob, False, "not one of"), (ada, True, "Only an admin")):
            with pytest.raises(GraphmatchError, match=message):
                client.set_end(job, "+1h", force=force)
    with service.client() as admin:
        end = admin.set_end(job, "+1h", force=True).end
    assert small.job(reservation).start == end
