"""Behaviour common to all views: the login, the themes, and names that look like markup."""

from selenium.webdriver import Keys

MARKUP_NAME = "<img src=x onerror=alert(1)>&amp;\"'{{a}}"


def test_the_token_is_prompted_for_and_removed_from_the_url(small, page):
    page.open_view()
    assert page.driver.current_url == f"{page.served.url}/#map"
    assert page.driver.get_cookies() == []
    page.driver.execute_script("sessionStorage.clear()")
    page.driver.refresh()
    page.wait_for_element("input[type=password]").send_keys("wrong", Keys.ENTER)
    page.wait_for_text("[role=alert]", "does not know that token")
    page.press_keys(page.served.tokens["read"], Keys.ENTER)
    page.wait_for_text("#caller", "viewer (read)")
    page.wait_for_text(".summary", "8 nodes")


def test_the_page_follows_the_colour_scheme(small, page):
    page.open_view()
    brightness = {}
    for scheme in ("dark", "light"):
        page.set_colour_scheme(scheme)
        colours = "[getComputedStyle(e).color, getComputedStyle(e).backgroundColor]"
        brightness[scheme] = [
            int(c[4:].split(",")[0]) for c in page.evaluate_all("body", colours)[0]
        ]
    assert brightness["dark"][0] > 200 > 50 > brightness["dark"][1]
    assert brightness["light"][0] < 50 < 200 < brightness["light"][1]


def test_names_with_markup_are_rendered_as_text(cluster, page):
    parts = [{"type": "core", "name": MARKUP_NAME + "c"}, {"type": "gpu", "name": "__proto__"}]
    node = {
        "type": "node",
        "name": MARKUP_NAME,
        "properties": {"note": MARKUP_NAME},
        "contains": parts,
    }
    cluster.load({"resources": [{"type": "rack", "name": MARKUP_NAME + "r", "contains": [node]}]})
    job = MARKUP_NAME + "/../?#%2F"
    cluster.allocate(f"rspec: GPU # {MARKUP_NAME}", job_id=job, owner="constructor")

    def assert_rendered_as_text(selector, text=MARKUP_NAME):
        page.wait_for_text(selector, text)
        assert page.find_all("main img") == []

    page.open_view().click_text(MARKUP_NAME, ".tile")
    assert_rendered_as_text("aside dl")
    assert_rendered_as_text(".part")
    page.click_text(job, ".legend button")
    assert_rendered_as_text("aside pre")
    page.switch_view("Timeline").click_text(job, ".row")
    assert_rendered_as_text("aside h2", job)
    page.switch_view("Playground").submit_text("rspec: Core")
    assert_rendered_as_text(".box.owned")
    page.submit_text("rspec: GPU")
    assert_rendered_as_text("dl", job)
    page.submit_text(f"rspec: Core\n{MARKUP_NAME}: 1")
    assert_rendered_as_text(".failure")
    page.switch_view("Query").submit_text(f"MATCH p = (:Resource)-->() RETURN p AS `{MARKUP_NAME}`")
    assert_rendered_as_text("th")
    assert_rendered_as_text("td")
    page.click_text("Graph")
    assert_rendered_as_text(".box text", "__proto__")
