"""The map and the timeline, which poll the cluster, in a browser."""

from selenium.webdriver import Keys

from graphmatch.model.refusals import format_timestamp


def get_tile_statuses(page):
    return dict(label.split(", ") for label in page.evaluate_all(".tile", "e.ariaLabel"))


def list_highlighted_tiles(page):
    return page.get_texts(".tile:not(.dim)")


def test_the_map_shows_holds_and_tile_details(small, page):
    small.allocate("rspec: Node", job_id="whole", owner="ada")
    small.allocate("rspec: [{type: Core, count: 4}, {type: Memory, count: 8}]", job_id="part")
    small.allocate("rspec: {type: Core, count: 4}", job_id="more", owner="ada")
    small.set_status("node3", "drained")
    small.set_status("rack1", "down")
    page.open_view(role="read").wait_for_text(
        ".summary", "8 nodes (5 down or drained) · 24 of 128 cores held"
    )
    assert list(get_tile_statuses(page).values())[:5] == [
        "full",
        "partly used",
        "idle",
        "drained",
        "down",
    ]
    assert page.get_texts(".legend span")[0] == "whole"

    def get_tile_colours(tile):
        return page.evaluate_all(".tile", r"e.style.cssText.match(/oklch\(.*?\)/g)")[tile]

    assert set(get_tile_colours(0)).isdisjoint(get_tile_colours(1))
    page.select_option("Colour by", "owner")
    assert set(get_tile_colours(0)) == set(get_tile_colours(1))
    assert page.get_texts(".legend small") == ["1.25 nodes", "0.25 nodes"]
    page.select_option("Colour by", "status")
    page.click_text("down", ".legend button")
    assert list_highlighted_tiles(page) == ["node4", "node5", "node6", "node7"]

    page.wait_for_element(".field").send_keys(Keys.HOME, Keys.RIGHT)
    page.wait_for_text("aside dl", "switch0")
    holders = [title.split(" · ")[1] for title in page.evaluate_all(".part.core", "e.title")]
    assert holders == ["part"] * 4 + ["more"] * 4 + ["free"] * 8
    assert page.get_texts(".part.pool")[0] == "memory0: 8 of 64 GB"
    page.click_text("more", ".legend button")
    page.wait_for_text("aside dl", "owns 4 cores")
    assert list_highlighted_tiles(page) == ["node1"]

    page.click_text("switch1", ".tile")
    page.wait_for_text("aside dl", "node[4-7]")
    assert list_highlighted_tiles(page) == ["node4", "node5", "node6", "node7", "switch1"]
    page.wait_for_element("input[type=search]").send_keys("ADA", Keys.ENTER)
    page.wait_for_address("owner=ada")
    assert list_highlighted_tiles(page) == ["node0", "node1"]
    page.click_text("Show all")
    page.wait_for_text("aside h2", "Nodes by status")


def test_the_map_refreshes_after_the_first_load(cluster, page):
    page.open_view().wait_for_text(".notice", "No cluster is loaded")
    node = {"type": "node", "count": 2, "contains": [{"type": "core"}]}
    cluster.load({"resources": [{"type": "rack", "count": 2, "contains": [node]}]})
    cluster.allocate("rspec: Rack")
    page.wait_for_text(".summary", "2 of 4 cores held · 1 job")
    assert list(get_tile_statuses(page).values()) == ["full", "full", "idle", "idle"]
    assert page.find_all(".notice") == []


def test_find_lists_the_exact_match_first_and_says_when_there_is_none(site, page):
    jobs = site.allocate_many(["rspec: Core"] * 601)
    site.reserve("{rspec: Node, duration: 1h}", start="+1d", job_id="tomorrow")
    site.allocate("rspec: Core", within=jobs[0], job_id="inner")
    search = page.open_view().wait_for_element("input[type=search]")
    page.wait_for_element(".tile")

    def find(text):
        search.send_keys(Keys.CONTROL, "a")
        search.send_keys(text)
        page.wait_for_element(".matches")
        return list(zip(*map(page.get_texts, (".matches span", ".matches small")), strict=True))

    assert [name for name, _ in find("j6")[:3]] == ["j6", "j60", "j61"]
    assert find("tomorrow") == [("tomorrow", "reserved")]
    assert find("inner") == [("inner", "allocated, within j1")]
    assert find("j6x") == []
    assert (page.get_texts("aside [role=status]"), page.find_all(".dim")) == (
        ["No match for “j6x”."],
        [],
    )
    find("j6")
    search.send_keys(Keys.ENTER)
    page.wait_for_text("aside pre", jobs[5].holds[0].path)


def test_outages_and_the_jobs_hit_are_on_the_first_screen(site, page):
    site.allocate("rspec: {id: cpu01}", job_id="on-leaf0")
    site.allocate("rspec: {id: arm01}", job_id="on-pdu2")
    gpu = site.allocate("rspec: GPU", job_id="on-gpu").holds[0].path
    site.allocate("rspec: {id: gpu05}", job_id="unaffected")
    site.set_status(["leaf0", "pdu2", gpu], "down")
    page.open_view(role="read").wait_for_text(".outages", "Jobs hit")
    down, hit = page.evaluate_all(".outages p", "[...e.children].map((c) => c.innerText).slice(1)")
    assert sorted(down) == [gpu.split("/", 3)[3], "leaf0", "pdu2"]
    assert sorted(hit) == ["on-gpu", "on-leaf0", "on-pdu2"]


def test_a_small_job_stands_out_among_3000_nodes_and_gpus_make_a_node_busy(cluster, page):
    parts = [{"type": "core", "count": 2}, {"type": "gpu", "count": 2}]
    cluster.load({"resources": [{"type": "node", "count": 3000, "contains": parts}]})
    cluster.allocate("node{name:node2500}/slot/[core;gpu=2]", job_id="needle")
    page.open_view().wait_for_element(".tile")
    assert get_tile_statuses(page)["node2500"] == "full"
    page.wait_for_element("input[type=search]").send_keys("needle", Keys.ENTER)
    page.wait_for_element(".marked")
    is_visible = (
        "document.elementFromPoint(...(({x, y}) => [x + 3, y + 3])(e.getBoundingClientRect()))"
    )
    assert page.evaluate_all(".tile:not(.dim)", f"[e.ariaLabel, {is_visible} === e]") == [
        ["node2500, full", True]
    ]
    assert page.evaluate_all(".marked", "getComputedStyle(e).boxShadow") != ["none"]


def test_a_node_labels_overruns_due_reservations_and_nested_jobs(small, page):
    request = "{rspec: {id: node0, contains: Core}, duration: %d}"
    small.allocate(request % 10, job_id="late", now=0)
    small.allocate(request % 999, job_id="outer", now=0)
    small.allocate("rspec: Core", job_id="inner", within="outer", now=0)
    small.reserve(request % 999, job_id="due", start=5, now=0)
    small.allocate("rspec: {id: node1}", now=20)
    page.open_view().click_text("node0", ".tile")
    page.wait_for_element(".part")
    assert dict(
        zip(*map(page.get_texts, (".legend:not(.matches) button:has(em) span", "em")), strict=True)
    ) == {
        "late": "allocated, past its end",
        "due": "reserved, due, not started",
        "inner": "allocated, within outer",
    }
    assert page.get_texts(".tile.late") == ["node0"]


def test_the_timeline_has_an_exact_peak_and_keeps_today_readable(small, page):
    now = 1.8e9
    for index in range(22):  # all overlap for one second
        small.allocate("{rspec: Core, duration: 22}", now=now + index)
    small.maintain("node7", now + 30 * 86400, duration="1h", now=now + 21)
    page.open_view("Timeline").wait_for_text(".summary", "22 of 23 jobs")
    assert page.get_texts(".peak") == ["at most 22"]
    assert min(page.evaluate_all(".span", "e.getBoundingClientRect().width")) > 10
    assert page.get_texts(".tick b") == [format_timestamp(now)[:10]]
    page.click_text("1 later")
    page.wait_for_text(".row", "maintenance")
    page.select_option("Span", "30 days")
    page.click_text("Now")
    page.wait_for_text(".summary", "22 of 23 jobs")
    assert page.get_texts(".peak") == ["at most 22"]


def test_the_timeline_distinguishes_job_states(small, page):
    small.release(small.allocate("rspec: Node", job_id="done", now=0), now=100)
    small.allocate("{rspec: Node, duration: 200}", job_id="late", now=50)
    small.allocate("{rspec: Node, duration: 1000}", job_id="runs", owner="ada", now=300)
    small.reserve("{rspec: Node, duration: 500}", job_id="next", start=2000, now=400)
    page.open_view("Timeline").wait_for_text(".summary", "4 of 4 jobs")
    assert page.get_texts(".row .name span") == ["next", "runs", "late", "done"]
    bar_classes = page.evaluate_all(".span", "e.classList[1]")
    assert bar_classes == ["reserved", "allocated", "allocated", "overrun", "released"]
    widths = page.evaluate_all(".span", "e.getBoundingClientRect().width")
    assert [round(100 * width / widths[1]) for width in widths] == [50, 100, 20, 15, 10]
    page.wait_for_element(".scroller").send_keys(Keys.DOWN, Keys.DOWN)
    page.wait_for_text("aside dl", "1,300 s")
    page.wait_for_element("input[type=search]").send_keys("ada")
    assert page.get_texts(".row .name span") == ["runs"]


def test_the_timeline_renders_only_visible_rows(site, page):
    site.allocate_many(["{rspec: Core, duration: 1h}", "rspec: Core"] * 1000)
    page.open_view("Timeline").wait_for_text(".summary", "2,000 of 2,000 jobs")
    assert page.get_texts(".peak") == ["at most 2,000"]
    page.wait_for_element(".scroller").send_keys(Keys.END)
    assert page.get_texts(".row[aria-selected=true] span") == [site.jobs(limit=1)[0].id]
    assert len(page.find_all(".row")) < 100
