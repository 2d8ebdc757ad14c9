"""A headless Chromium that can reach only 127.0.0.1, and a page object for the workbench."""

import os
import shutil
from contextlib import contextmanager
from unittest.mock import patch

from selenium import webdriver
from selenium.common import (
    ElementNotInteractableException,
    StaleElementReferenceException,
    TimeoutException,
)
from selenium.webdriver import Keys
from selenium.webdriver.support.ui import Select, WebDriverWait

CHROMIUM_FLAGS = (
    "--headless=new",
    "--disable-dev-shm-usage",
    "--disable-gpu",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-first-run",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--window-size=1360,900",
)


@contextmanager
def start_chromium(accepts_any_certificate=False):
    browser, driver = shutil.which("chromium"), shutil.which("chromedriver")
    assert browser and driver, "The workbench's tests need chromium and chromedriver on the PATH."
    options = webdriver.ChromeOptions()
    options.binary_location, options.accept_insecure_certs = browser, accepts_any_certificate
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    for flag in CHROMIUM_FLAGS:
        options.add_argument(flag)
    if os.geteuid() == 0:  # Chromium's sandbox refuses to run as root
        options.add_argument("--no-sandbox")
    with patch.dict(os.environ, SE_AVOID_STATS="true", SE_OFFLINE="true", no_proxy="localhost"):
        session = webdriver.Chrome(options, webdriver.ChromeService(driver))
    with session:
        yield session


class WorkbenchPage:
    def __init__(self, driver, served):
        self.driver, self.served = driver, served

    def open_view(self, view="Map", role="admin"):
        self.driver.get("about:blank")
        self.driver.get(f"{self.served.url}/#token={self.served.tokens[role]}")
        self.wait_for_text("#caller", "Logged in")
        return self.switch_view(view)

    def switch_view(self, view):
        self.click_text(view, "header a")
        self.wait_for_text("header [aria-current]", view)
        return self

    def wait_until(self, condition, description=""):
        wait = WebDriverWait(
            self.driver, 60, 0.05, [StaleElementReferenceException, ElementNotInteractableException]
        )
        try:
            return wait.until(lambda _: condition())
        except TimeoutException:
            page_state = f"{self.get_texts('main')[0][:2000]}\n{self.driver.get_log('browser')}"
            raise AssertionError(
                f"Timed out waiting for {description}. Page text and log:\n{page_state}"
            ) from None

    def find_all(self, selector):
        return self.driver.find_elements("css selector", selector)

    def wait_for_element(self, selector):
        return self.wait_until(lambda: self.find_all(selector), selector)[0]

    def evaluate_all(self, selector, expression):
        script = f"return [...document.querySelectorAll(arguments[0])].map((e) => {expression})"
        return self.driver.execute_script(script, selector)

    def get_texts(self, selector):
        return self.evaluate_all(selector, "e.innerText ?? e.textContent")

    def wait_for_text(self, selector, text):
        self.wait_until(lambda: any(text in content for content in self.get_texts(selector)), text)

    def click_text(self, text, selector="button"):
        def try_click():
            prefix_matches = [
                content.strip().startswith(text) for content in self.get_texts(selector)
            ]
            return (
                any(prefix_matches)
                and not self.find_all(selector)[prefix_matches.index(True)].click()
            )

        self.wait_until(try_click, text)

    def select_option(self, label, option):
        element = self.driver.find_element("xpath", f"//label[span='{label}']/select")
        Select(element).select_by_visible_text(option)

    def press_keys(self, *keys):
        self.driver.switch_to.active_element.send_keys(*keys)

    def enter_text(self, text):
        editor = self.wait_for_element("textarea")
        script = "arguments[0].value = arguments[1]; arguments[0].dispatchEvent(new Event('input'))"
        self.driver.execute_script(script, editor, text)
        return editor

    def submit_text(self, text):
        self.enter_text(text).send_keys(Keys.CONTROL, Keys.ENTER)

    def get_editor_text(self):
        return self.wait_for_element("textarea").get_property("value")

    def wait_for_address(self, text):
        """Return the address once it contains `text`."""
        self.wait_until(lambda: text in self.driver.current_url, text)
        return self.driver.current_url

    def open_in_new_session(self, address, role="read"):
        """Open `address` as a colleague would: without this tab's state, and through the login."""
        self.driver.execute_script("sessionStorage.clear()")
        self.driver.get("about:blank")
        self.driver.get(address)
        token_field = self.wait_for_element("input[type=password]")
        token_field.send_keys(self.served.tokens[role], Keys.ENTER)
        self.wait_for_text("#caller", "Logged in")

    def save_file(self, button_text, directory, name):
        """Click a button that saves the file `name`, and return the file's text."""
        behavior = {"behavior": "allow", "downloadPath": str(directory)}
        self.driver.execute_cdp_cmd("Browser.setDownloadBehavior", behavior)
        self.click_text(button_text)
        self.wait_until((directory / name).exists, name)
        return (directory / name).read_text(encoding="utf-8-sig")

    def set_colour_scheme(self, name):
        features = [{"name": "prefers-color-scheme", "value": name}]
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})

    def get_console_errors(self):
        """Return script errors and CSP violations, except failed API calls, which tests cause."""
        entries = self.driver.get_log("browser")
        return [
            e["message"] for e in entries if e["level"] == "SEVERE" and "/v1/" not in e["message"]
        ]
