"""The address holds what the user chose, and the whole page follows the service."""

import threading
from contextlib import contextmanager

from selenium.webdriver import Keys


def test_an_address_gives_a_colleague_the_same_view(small, page):
    small.allocate("rspec: Node", job_id="a&b=c")
    page.open_view().click_text("node0", ".tile")
    page.click_text("a&b=c", ".legend button")
    page.select_option("Colour by", "status")
    page.open_in_new_session(page.wait_for_address("colour=status"))
    page.wait_for_text("aside h2", "a&b=c")
    assert page.get_texts(".tile[aria-selected]") == ["node0"]
    assert page.evaluate_all("select", "e.value") == ["status"]

    page.switch_view("Playground").submit_text("{tasks: 3, rspec: GPU} # 100% é")
    page.click_text("Holds")
    page.open_in_new_session(page.wait_for_address("tab=Holds"))
    page.wait_for_text("[role=tabpanel]", "gpu")
    assert page.get_editor_text() == "{tasks: 3, rspec: GPU} # 100% é"

    page.switch_view("Query").click_text("who-is-on", ".menu a")
    page.wait_for_element("input[name=resource]").send_keys("rack0", Keys.ENTER)
    page.open_in_new_session(page.wait_for_address("run=1"))
    page.wait_for_text("td", "a&b=c")


def test_a_reload_keeps_keystrokes_that_the_address_does_not_have_yet(small, page):
    editor = page.open_view("Playground").wait_for_element("textarea")
    type_and_reload = """
        for (const text of ["first", "first and last"]) {
          arguments[0].value = text;
          arguments[0].dispatchEvent(new Event("input"));
        }
        location.reload()"""
    page.driver.execute_script(type_and_reload, editor)
    page.wait_until(lambda: page.find_all("textarea") not in ([], [editor]))
    assert page.get_editor_text() == "first and last"
    page.wait_for_address("first+and+last")


def test_typed_text_survives_a_reload_another_view_and_an_example(small, page):
    page.open_view("Playground").enter_text("my own request")
    page.driver.refresh()
    assert page.get_editor_text() == "my own request"
    assert page.switch_view("Map").switch_view("Playground").get_editor_text() == "my own request"
    page.click_text("A Flux shape")
    page.click_text("Nodes of one switch")
    page.click_text("Undo")
    assert page.get_editor_text() == "my own request"
    page.click_text("A Flux shape")
    page.driver.back()
    page.wait_until(lambda: page.get_editor_text() == "my own request")


def test_a_jobs_panel_follows_its_release_and_a_reset(small, page):
    small.allocate("rspec: Node", job_id="a")
    page.open_view().click_text("a", ".legend button")
    page.wait_for_text("aside h2", "allocated")
    small.release("a")
    page.wait_for_text("aside h2", "released")
    small.reset()
    small.load({"resources": [{"type": "node"}]})
    small.release(small.allocate("rspec: Node", job_id="b"))  # the same number of events
    page.wait_for_text("aside", "no longer does")


def test_a_paused_service_gets_a_warning_with_the_last_update(small, page, monkeypatch):
    page.open_view().wait_for_text(".summary", "8 nodes")
    resumed, get_revision = threading.Event(), small.revision
    monkeypatch.setattr(small, "revision", lambda: resumed.wait() and get_revision())
    try:
        small.set_status("node0", "down")
        page.wait_for_text("#warning", "does not answer")
        (last_update,) = page.get_texts("#updated")
        assert last_update.removeprefix("Updated ") in page.get_texts("#warning")[0]
    finally:
        resumed.set()
    page.wait_for_text(".summary", "1 down")
    page.wait_until(lambda: page.get_texts("#warning") == [""])


@contextmanager
def block_service(page):
    page.driver.execute_cdp_cmd("Network.enable", {})
    page.driver.execute_cdp_cmd("Network.setBlockedURLs", {"urls": ["*/v1/*"]})
    try:
        yield
    finally:
        page.driver.execute_cdp_cmd("Network.setBlockedURLs", {"urls": []})


def test_views_and_the_login_recover_when_the_service_is_back(small, page):
    page.open_view(role="read").wait_for_element(".tile")
    with block_service(page):
        page.switch_view("Query").wait_for_text(".failure", "does not answer")
    page.wait_for_text(".menu a", "inventory")
    with block_service(page):
        page.driver.refresh()
        page.wait_for_text("#warning", "does not answer")
    page.wait_for_text("#caller", "viewer")
    page.wait_for_text(".menu a", "inventory")
