"""A change of token leaves nothing of the previous user in the tab."""

import re

import pytest
from selenium.webdriver import Keys

from graphmatch.service.tokens import Caller

CANARY = "canary-7f3a"
READ_PAGE_STATE = """return JSON.stringify([
  document.documentElement.outerHTML, location.href, {...sessionStorage}, {...localStorage},
  [...document.querySelectorAll("textarea, input")].map((field) => field.value)])"""
VIEW_SELECTORS = {
    "Map": ".tile",
    "Timeline": ".row",
    "Playground": "textarea",
    "Query": "textarea",
    "Tutorial": "textarea",
}


@pytest.fixture
def used_page(small, page):
    """A tab in which ada has left the canary in every view."""
    small.allocate(f"rspec: Node # {CANARY}", job_id="a", owner="ada")
    page.served.tokens["temporary"] = page.served.state.tokens.issue(Caller("ada", "submit"))
    page.open_view("Map", "temporary").click_text("a", ".legend button")
    page.wait_for_text("aside pre", CANARY)
    page.switch_view("Timeline").click_text("a", ".row")
    page.wait_for_text("aside pre", CANARY)
    for view in ("Playground", "Query", "Tutorial"):
        page.switch_view(view).wait_for_element("textarea").send_keys(CANARY)
    page.driver.execute_script("localStorage.setItem('lesson 2 passed', 'yes')")
    return page


def log_in(page, role):
    page.wait_for_element("input[type=password]").send_keys(page.served.tokens[role], Keys.ENTER)


def assert_state_is_cleared(page):
    page.wait_for_text("#caller", "bob")
    for view, selector in VIEW_SELECTORS.items():
        page.switch_view(view).wait_for_element(selector)
        state = page.driver.execute_script(READ_PAGE_STATE)
        assert re.findall(f".{{0,80}}{CANARY}", state) == [], view
        assert page.served.tokens["temporary"] not in state
    assert "✓" not in page.get_texts(".steps b")
    page.switch_view("Map").click_text("a", ".legend button")
    page.wait_for_text("aside dl", "ada")
    assert CANARY not in page.driver.execute_script(READ_PAGE_STATE)


def test_log_out_clears_the_tab(used_page):
    used_page.click_text("Log out")
    used_page.wait_for_element("input[type=password]")
    assert (
        used_page.driver.execute_script("return sessionStorage.length + localStorage.length") == 0
    )
    assert used_page.find_all("[role=alert], header button") == []
    log_in(used_page, "other")
    assert_state_is_cleared(used_page)


def test_a_token_in_the_url_clears_the_tab(used_page):
    used_page.driver.get(f"{used_page.served.url}/#token={used_page.served.tokens['other']}")
    assert_state_is_cleared(used_page)


def test_a_revoked_token_clears_the_tab(used_page, monkeypatch):
    tokens, revoked = used_page.served.state.tokens, used_page.served.tokens["temporary"]
    authenticate = tokens.authenticate
    monkeypatch.setattr(tokens, "authenticate", lambda s: None if s == revoked else authenticate(s))
    used_page.click_text("Check")
    used_page.wait_for_text("[role=alert]", "does not know that token")
    log_in(used_page, "other")
    assert_state_is_cleared(used_page)


def test_the_back_button_does_not_restore_the_previous_user(used_page):
    used_page.driver.get(f"{used_page.served.url}/?next#token={used_page.served.tokens['other']}")
    used_page.wait_for_text("#caller", "bob")
    used_page.driver.back()
    assert_state_is_cleared(used_page)


def test_a_reload_keeps_the_draft_and_the_progress(used_page):
    used_page.driver.refresh()
    assert CANARY in used_page.wait_for_element("textarea").get_property("value")
    assert used_page.get_texts(".steps b")[1] == "✓"
