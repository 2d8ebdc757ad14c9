"""A Slurm site is followed and explained over HTTP, and its jobs' free text stays private."""

import pytest

from graphmatch import GraphmatchError
from graphmatch.config import DATA_DIRECTORY

SITE = DATA_DIRECTORY / "fixtures/slurm"
JOBS = """JobId=1 JobName=canary_name UserId=ada(1) GroupId=g(1) JobState=RUNNING Account=lab
   QOS=canary_qos StartTime=1700000000 EndTime=Unknown Nodes=cpu01 CPU_IDs=0-15 Mem=1
JobId=2 ArrayJobId=2 ArrayTaskId=0-3 JobName=canary_name UserId=ada(1) GroupId=g(1) JobState=PENDING
   Reason=Resources Dependency=canary_dependency ReqNodeList=cpu01 ExcNodeList=(null)
"""


@pytest.fixture
def followed_site(cluster, client):
    client.load(SITE / "slurm.conf")
    assert client.sync([(JOBS, "jobs.txt")]).pending == ["2"]
    return cluster


def test_client_follows_a_site_with_an_overlay(followed_site, client):
    assert client.load(SITE / "power.yaml", overlay="power").edges_added == 12
    assert client.load(SITE / "slurm.conf").removed == []
    assert client.sync([("No jobs in the system", "jobs.txt")], partial=True).released == []
    assert client.pending_jobs("2_3") == followed_site.pending_jobs() != []
    result = client.explain_pending("2_3")
    assert result.summary == followed_site.explain_pending("2").summary
    assert result.explanation.refusal.shortfall.jobs == ["1"]


def test_only_the_owner_and_admins_see_free_text(followed_site, service):
    with service.http("other") as http:
        responses = [http.get(path) for path in ("/v1/pending", "/v1/jobs/1", "/v1/pending/2")]
    assert [response.status_code for response in responses] == [200, 200, 403]
    assert not any("canary" in response.text for response in responses)
    assert responses[0].json()["jobs"] == [
        {"id": "2", "reason": "Resources", "alias": "2_[0-3]", "owner": "ada"}
    ]
    with service.client("submit") as owner:
        assert owner.explain_pending("2").pending.request == "--nodelist=cpu01"
        with pytest.raises(GraphmatchError, match="not pending"):
            owner.explain_pending("1")
