"""The count of a resource request: one number, a range or a set."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, slots=True)
class Count:
    """The values from `min` to `max` (None if unbounded), stepped by `operator` and `operand`.

    A set lists its `values` in ascending order instead. Only an exact amount may be a fraction.
    """

    min: float
    max: float | None
    operator: Literal["+", "*", "^"] = "+"
    operand: int = 1
    values: tuple[int, ...] = ()

    @staticmethod
    def exactly(number: float) -> Count:
        return Count(number, number)

    @property
    def is_range(self) -> bool:
        return self.min != self.max

    def list_values_up_to(self, limit: float) -> Sequence[float]:
        """Return the allowed values that do not exceed `limit`, in ascending order."""
        upper_bound = limit if self.max is None else min(limit, self.max)
        if self.values or not self.is_range:
            return [value for value in self.values or (self.min,) if value <= upper_bound]
        if self.operator == "+":
            return range(int(self.min), int(upper_bound) + 1, self.operand)
        values: list[float] = []
        value = self.min
        while value <= upper_bound and value not in values[-1:]:
            values.append(value)
            value = value * self.operand if self.operator == "*" else value**self.operand
        return values

    def allows(self, value: float) -> bool:
        return value in self.list_values_up_to(value)[-1:]

    def __str__(self) -> str:
        """Return the count in the syntax of Flux RFC 45."""
        if self.values:
            return ",".join(map(str, self.values))
        if not self.is_range:
            return f"{self.min:.15g}"
        bounds = f"{self.min:.15g}" + ("+" if self.max is None else f"-{self.max:.15g}")
        has_default_step = (self.operator, self.operand) == ("+", 1)
        return bounds if has_default_step else f"{bounds}:{self.operand}:{self.operator}"


ONE = Count.exactly(1)
ONE_OR_MORE = Count(1, None)
