"""The interface through which model values render themselves without importing `writers`."""

from collections.abc import Callable
from typing import Any, Protocol


class Renderer(Protocol):
    def render_html(self, value: Any) -> str:
        """Return the notebook HTML of a Job, a NoMatch or Rows."""

    def tabulate_holds(self, job: Any) -> Any:
        """Return Rows with one row for each hold of `job`."""


# Assigned by the package's `__init__`, which precedes any other import from the package.
get_renderer: Callable[[], Renderer]
