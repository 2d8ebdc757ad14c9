"""The playground, the query console and the tutorial, in a browser."""

import json
from xml.etree import ElementTree

import tzlocal
from selenium.webdriver import Keys

from graphmatch.embedded import Server
from graphmatch.model.refusals import format_timestamp
from graphmatch.operations.query.cookbook import load_named_queries
from graphmatch.tutorial import get_lesson
from tests.service.harness import run_service
from tests.service.workbench.browser import WorkbenchPage


def test_the_playground_draws_what_a_request_would_get(small, page):
    page.open_view("Playground", "read").click_text("Power and a licence")
    page.wait_for_text(".outcome", "It fits now.")
    assert page.get_texts(".box.owned text") == ["node0", "node1"]
    assert sorted(page.get_texts(".box.debited .note")) == ["1 of 10", "1000 of 20000 W"]
    dash_expression = "[e.parentNode.classList[1], getComputedStyle(e).strokeDasharray]"
    dashes = dict(page.evaluate_all(".frame .link path", dash_expression))
    assert set(dashes) == {"CONTAINS", "HAS_A", "USES"}
    assert len(set(dashes.values())) == 3
    page.wait_for_element("[role=tab]").send_keys(Keys.RIGHT)
    assert "power × 500 W" in page.get_texts(".box text")
    page.press_keys(Keys.RIGHT)
    page.wait_for_text("[role=tabpanel]", "MATCH")
    assert small.jobs() == []


def test_every_example_of_the_playground_fits(small, page):
    page.open_view("Playground")
    page.wait_for_element("textarea")
    for example in page.find_all("h3 + .bar button"):
        example.click()
        assert page.wait_for_element(".outcome, .failure").text.startswith("It fits now.")


def test_the_playground_explains_refusals_and_errors(small, page):
    small.allocate("{tasks: 6, rspec: Node, duration: 1h}", job_id="hog")
    page.open_view("Playground").submit_text("{tasks: 3, rspec: Node}")
    page.wait_for_text(".outcome", "Refused: busy.")
    assert page.get_texts(".funnel b")[-1] == "2"
    page.wait_for_text("dl", "hog")
    page.select_option("Start", "at the earliest")
    page.click_text("Try it")
    page.wait_for_text(".outcome", "It could start at")
    page.submit_text("tasks: 2\nrspec: {type: Node, cuont: 2}")
    page.wait_for_text(".failure", "    rspec: {type: Node, cuont: 2}\n                        ^")
    assert page.evaluate_all("textarea", "e.value.slice(e.selectionStart)") == ["cuont: 2}"]


def test_a_refusal_shows_in_any_tab_and_an_old_verdict_is_marked(small, page):
    page.open_view("Playground").submit_text("{tasks: 8, rspec: Node}")
    page.click_text("Tree")
    page.wait_for_text(".outcome", "It fits now.")
    assert page.find_all(".outdated") == []
    small.allocate("rspec: Node")
    page.wait_for_text(".outdated", "The cluster has changed")
    page.click_text("Try it")
    page.wait_for_text(".outcome", "Refused: busy.")
    assert (page.get_texts("[aria-selected=true]"), page.find_all(".outdated")) == (["Tree"], [])
    page.wait_for_element("textarea").send_keys(" ")
    page.wait_for_text(".outdated", "for an earlier input")


def test_the_playground_shows_the_end_the_alternative_and_folded_holds(site, page):
    page.open_view("Playground").submit_text("{tasks: 2-4, rspec: Node, work: 4 node-hours}")
    page.wait_for_text("dl", "after 3,600 s")
    page.submit_text("any-of: [{name: huge, tasks: 99, rspec: Node}, {name: modest, rspec: Node}]")
    page.wait_for_text("dl", "2 of 2: modest")
    page.submit_text("-n400 --mem-per-cpu=1000M")
    page.wait_for_text(".outcome", "With 400 tasks")
    page.click_text("Holds")
    lines = page.wait_for_element("[role=tabpanel] pre").text.splitlines()
    assert len(lines) < 20 and "core[0-15]" in lines[0]
    assert any(line.endswith(" GiB)") for line in lines)
    page.submit_text("sbatch -N2")
    page.wait_for_text(".outcome", "With 2 tasks")


def test_a_long_result_is_paged_and_saved(small, page, tmp_path):
    query = "UNWIND range(1, 2304) AS i MATCH (n:Node {rank: 0}) RETURN i, '=1+1' AS text, n"
    page.open_view("Query").submit_text(query)
    page.wait_for_text("[role=status]", "2,304 rows. These are 1 to 200.")
    page.click_text("Last")
    page.wait_for_text("[role=status]", "2,201 to 2,304")
    assert page.get_texts("td:first-child")[-1] == "2304"
    rows = small.query(query)
    csv_text = page.save_file("Save CSV", tmp_path, "graphmatch.csv")
    assert csv_text.splitlines() == rows.to_csv().splitlines()
    assert json.loads(page.save_file("Save JSON", tmp_path, "graphmatch.json")) == rows
    page.click_text("Graph")
    image = ElementTree.fromstring(page.save_file("Save image", tmp_path, "graphmatch.svg"))
    assert [text.text for text in image.iterfind(".//{*}text")] == ["node0", "node"]


def test_values_are_shown_exactly(small, page):
    page.open_view("Query").submit_text(
        "MATCH (n:Node {rank: 0}) RETURN {id: 7, state: 'x', more: [1]} AS map, "
        "[[1, 2], [3]] AS lists, 9007199254740993 AS large, [1.0, null] AS floats, n"
    )
    page.wait_for_element("td")
    map_text, *texts = page.get_texts("td")
    assert json.loads(map_text) == {"id": 7, "state": "x", "more": [1]}
    assert texts[:3] == ["[[1,2],[3]]", "9007199254740993", "[1.0,null]"]
    page.click_text("/cluster_X", "td summary")
    page.wait_for_text("td pre", '"clock_ghz": 2.4')


def test_a_time_that_is_shown_can_be_typed_in_any_browser_zone(small, page):
    first = small.allocate("rspec: {id: node0}", now=1.8e9)
    small.release(first, now=1.8e9 + 60)
    second = small.allocate("rspec: {id: node0}", now=1.8e9 + 3600)
    page.driver.execute_cdp_cmd("Emulation.setTimezoneOverride", {"timezoneId": "Asia/Kathmandu"})
    try:
        page.open_view("Query").click_text("node-history", ".menu a")
        page.wait_for_text("#updated", tzlocal.get_localzone_name())
        page.wait_for_element("input[name=node]").send_keys("node0", Keys.ENTER)
        page.wait_for_text("[role=status]", "2 rows.")
        shown_start = page.get_texts("tr:last-child time")[0]
        assert shown_start == format_timestamp(second.start)
        page.wait_for_element("input[name=since]").send_keys(shown_start, Keys.ENTER)
        page.wait_for_text("[role=status]", "1 row.")
    finally:
        page.driver.execute_cdp_cmd("Emulation.setTimezoneOverride", {"timezoneId": ""})


def test_the_console_shows_tables_and_graphs(small, page):
    small.allocate("rspec: Node", job_id="a")
    page.open_view("Query").click_text("Run")
    page.wait_for_text("[role=status]", "8 rows.")
    page.submit_text(
        "MATCH (j:Job)-[h]->(n:Node)<-[e:HAS_A]-(s) RETURN j, n, s.name AS s, h, e, s AS t"
    )
    page.wait_for_text("[role=status]", "1 row.")
    assert [text.strip() for text in page.get_texts("td")[:3]] == [
        "a",
        "/cluster_X/rack0/node0",
        "switch0",
    ]
    page.click_text("Graph")
    assert sorted(page.get_texts(".box text:not(.note)")) == ["a", "node0", "switch0"]
    assert sorted(page.get_texts(".frame .link title")) == ["HAS_A", "HOLDS"]
    page.click_text("Table")
    page.submit_text("RETURN 1800000000 AS end, 1800000000 AS size")
    page.wait_for_text("th", "size")
    assert page.get_texts("td") == [format_timestamp(1800000000), "1800000000"]
    page.submit_text("MATCH (n) DETACH DELETE n")
    page.wait_for_element(".failure")
    assert small.job("a").holds

    page.click_text("Link pattern", ".menu a")
    page.click_text("Run")
    page.wait_for_text("[role=status]", "8 rows.")


def test_a_reader_runs_the_cookbook(small, page):
    page.open_view("Query", "read").click_text("inventory", ".menu a")
    assert page.get_texts(".menu a")[2:] == list(load_named_queries())
    page.click_text("Run")
    page.wait_for_element("table")
    assert page.get_texts("th") == small.query("inventory").columns
    assert "128" in page.get_texts("td")


def test_a_lesson_is_checked_on_the_practice_cluster(cluster, browser, tmp_path):
    with run_service(cluster, tmp_path) as served:
        page = WorkbenchPage(browser, served).open_view("Tutorial", "read")
        page.wait_for_text("article pre", "practice ─┬─ rack0")
        page.click_text("Check")
        page.wait_for_text(".verdict", "It runs 1 task, but the lesson asks for 4.")
        page.submit_text("-n4")
        page.wait_for_text(".verdict", "Correct.")
        page.enter_text("-n5")
        page.wait_for_text(".outdated", "for an earlier input")
        page.submit_text(get_lesson(1).solution)
        page.wait_until(lambda: not page.find_all(".outdated, .waiting"))
        page.wait_for_text(".verdict", "Correct.")
        assert page.get_texts(".box.owned text") == ["core[0-3]"]
        page.click_text("Next", ".verdict a")
        page.wait_for_text("article h2", "2. Cores and memory")
        browser.refresh()
        page.wait_for_text("article h2", "2. Cores and memory")
        assert page.get_texts(".steps b")[:3] == ["✓", "2", "3"]
        assert page.get_console_errors() == []
        practice = Server(served.app.state.practice.home)
        assert practice.get_pid()
    assert practice.get_pid() is None
    assert cluster.events() == []
