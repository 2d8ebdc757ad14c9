"""Looks up policies and layouts by name, among the built-in ones and installed entry points."""

from collections.abc import Mapping
lazy from importlib.metadata import entry_points

from graphmatch.model.errors import InputError, format_suggestion


def load_plugin[T](category: str, group: str, name: str, built_in: Mapping[str, T]) -> T:
    """Return `name` from `built_in` or from the entry point `group`.

    Raise `InputError` if it is unknown; `category` names what was looked up in the message.
    """
    if isinstance(name, str) and name.lower() in built_in:
        return built_in[name.lower()]
    installed = {entry_point.name: entry_point for entry_point in entry_points(group=group)}
    if isinstance(name, str) and name in installed:
        plugin: T = installed[name].load()
        return plugin
    known_names = [*built_in, *installed]
    hint = format_suggestion(str(name), known_names) or f" There are: {', '.join(known_names)}."
    raise InputError(f'unknown {category} "{name}".{hint}')
