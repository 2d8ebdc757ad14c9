"""Opens the workbench in a browser, already authenticated.

Other users can read a browser's command line, so it contains only the path of a private file that
redirects to the service. The token is in the URL fragment, which browsers do not send.
"""

import html
import tempfile
import threading
import webbrowser
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def open_in_browser(url: str, token: str) -> Iterator[None]:
    target = html.escape(f"{url}/#token={token}")
    with tempfile.NamedTemporaryFile("w", prefix="graphmatch-", suffix=".html") as page:
        page.write(
            f'<!doctype html><meta charset="utf-8"><title>graphmatch</title>'
            f'<meta http-equiv="refresh" content="0;url={target}">'
            f'<a href="{target}">Open the workbench</a>\n'
        )
        page.flush()
        # A browser that runs in the terminal returns only when it is closed.
        address = Path(page.name).as_uri()
        threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
        yield
