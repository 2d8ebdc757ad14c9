"""Routes, quotas and Slurm's pending jobs, in a browser."""

from pathlib import Path

FIXTURES = Path(__file__).parents[3] / "fixtures"
PIPELINE = FIXTURES / "routes" / "pipeline.yaml"


def list_routed_hops(page):
    return sorted(title.partition(":")[0] for title in page.get_texts(".frame .routed title"))


def test_a_route_is_drawn_on_its_network(cluster, page):
    cluster.load(FIXTURES / "routes" / "network.yaml")
    expected = ["centre → archive", "detector → edge1", "edge1 → hub1", "hub1 → centre"]
    page.open_view("Playground").submit_text(PIPELINE.read_text())
    page.wait_for_element(".route")
    assert list_routed_hops(page) == expected
    cluster.allocate(PIPELINE, job_id="beam")
    cluster.set_status("hub1-lab", "down")
    page.switch_view("Network").click_text("beam", ".legend button")
    page.wait_for_text(".stage", "analysis")
    assert list_routed_hops(page) == expected
    assert sorted(page.get_texts(".box.owned text")) == ["analysis", "centre", "edge1", "filter"]
    assert len(page.find_all(".frame .failed")) == 2
    assert page.get_texts("td")[:4] == ["hub1", "centre", "5 ms", "2 of 5"]


def test_the_queue_shows_quotas_and_why_a_job_is_pending(cluster, page):
    cluster.load("slurm.conf", text="NodeName=n1 CPUs=4\nPartitionName=p Nodes=n1 Default=YES")
    pending_job = (
        "JobId=7 JobName=a UserId=ada(1) GroupId=lab(1) JobState=PENDING Reason=Resources "
        "Partition=p NumNodes=1 NumCPUs=4 NumTasks=4 TimeLimit=01:00:00 "
        "SubmitTime=2025-06-02T08:00:00"
    )
    cluster.sync([(pending_job, "jobs")], partial=True)
    cluster.set_quota("chemistry", {"core": 3}, owners=["bob"])
    cluster.allocate("slot=2/core", job_id="running", owner="bob")
    page.open_view("Queue").wait_for_text("td", "2 of 3")
    page.wait_for_text("[role=status]", "1 job: 1 Resources")
    page.click_text("7", "td button")
    page.wait_for_text("aside .outcome", "Refused: busy.")
    page.wait_for_text("aside dl", "running")
