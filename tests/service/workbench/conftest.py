import pytest

from tests.service.harness import run_service
from tests.service.workbench.browser import WorkbenchPage, start_chromium


@pytest.fixture(scope="package")
def browser():
    with start_chromium() as driver:
        yield driver


@pytest.fixture(scope="package")
def served(_connection, tmp_path_factory):
    with run_service(_connection, tmp_path_factory.mktemp("workbench")) as running:
        yield running


@pytest.fixture
def page(browser, served):
    """Yield a WorkbenchPage. A script error or a CSP violation fails the test."""
    workbench_page = WorkbenchPage(browser, served)
    yield workbench_page
    browser.execute_script("try { sessionStorage.clear() } catch {}")
    browser.get("about:blank")
    assert workbench_page.get_console_errors() == []
