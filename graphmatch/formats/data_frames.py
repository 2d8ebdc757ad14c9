"""Converts tabular results to the data frames of pandas and Polars, which are optional."""

from importlib import import_module
from typing import Any


class DataFrameSource:
    """A mixin for a table that implements `_group_by_column`."""

    def to_pandas(self) -> Any:
        return _import_optional_library("pandas").DataFrame(self._group_by_column())

    def to_polars(self) -> Any:
        return _import_optional_library("polars").DataFrame(self._group_by_column(), strict=False)

    def _group_by_column(self) -> dict[str, list[Any]]:
        """Return the values of each column, by the column's name."""
        raise NotImplementedError


def _import_optional_library(name: str) -> Any:
    try:
        return import_module(name)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(f"This needs {name}: pip install {name}", name=name) from error
