"""The Rich console. Import this module lazily, because importing Rich adds startup time."""

from rich.console import Console


class _PipeAwareConsole(Console):
    def on_broken_pipe(self) -> None:
        """Let `main` choose the exit status. Rich's default exits with 1, which means refused."""
        raise BrokenPipeError


def create_console(*, stderr: bool = False) -> Console:
    """Return a console that interprets no markup. Pass user text through `printable` first."""
    return _PipeAwareConsole(stderr=stderr, markup=False, emoji=False, highlight=False)
