"""Linear and integer programs, solved by HiGHS on one thread and without time limits."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any, Literal

import highspy
import numpy as np

_NODE_LIMIT = 500  # of branch and bound
_TOLERANCE = 1e-6
_WEIGHTS_PER_STEP = 4
_OPTIONS = {
    "output_flag": False,
    "threads": 1,
    "mip_max_nodes": _NODE_LIMIT,
    "mip_max_improving_sols": 1,  # costs only guide the search, so any solution will do
}
_INFEASIBLE = (
    highspy.HighsModelStatus.kInfeasible,
    highspy.HighsModelStatus.kUnboundedOrInfeasible,  # no program here is unbounded
)

type Solution = Sequence[float] | Literal["infeasible", "undecided"]


class LinearProgram:
    """Minimizes a cost over non-negative variables. `spend` is called with the steps of work."""

    def __init__(self, spend: Callable[[int], None]) -> None:
        self._spend = spend
        self._costs: list[float] = []
        self._upper_bounds: list[float] = []
        self._is_integer: list[bool] = []
        self.group_variables: list[int] = []  # each is 0 only if many other variables are 0 too
        self._row_starts = [0]
        self._row_variables: list[int] = []
        self._row_weights: list[float] = []
        self._row_minimums: list[float] = []
        self._row_maximums: list[float] = []

    def add_variable(
        self, maximum: float = math.inf, cost: float = 0, is_integer: bool = True
    ) -> int:
        """Add a variable, and return its index."""
        self._costs.append(cost)
        self._upper_bounds.append(maximum)
        self._is_integer.append(is_integer)
        return len(self._costs) - 1

    def add_row(
        self, weights: Mapping[int, float], minimum: float = -math.inf, maximum: float = math.inf
    ) -> None:
        """Bound the sum of the variables that are keys of `weights`, each times its weight."""
        self._row_variables += weights
        self._row_weights += weights.values()
        self._row_starts.append(len(self._row_variables))
        self._row_minimums.append(minimum)
        self._row_maximums.append(maximum)

    def solve_relaxation(self) -> Solution:
        """Return the cheapest solution in which any variable may be a fraction."""
        return self._run(np.zeros(len(self._costs)), self._upper_bounds, is_relaxed=True)

    def solve(self) -> Solution:
        """Return a solution whose integer variables are whole, near the cheapest relaxed one.

        Smaller programs are tried first: for the remainders of the relaxed solution after rounding
        down, in three ways, and without the `group_variables` that it leaves at 0.
        """
        relaxed = self.solve_relaxation()
        if isinstance(relaxed, str):
            return relaxed
        values, is_integer = np.array(relaxed), np.array(self._is_integer)
        floors = np.where(is_integer, np.floor(values + _TOLERANCE), 0)
        solution: Solution = relaxed
        if (values - floors)[is_integer].max(initial=0) > _TOLERANCE:
            for minimums, maximums in self._iter_bounds(values, floors):
                solution = self._run(minimums, maximums, is_relaxed=False)
                if not isinstance(solution, str):
                    break
        if isinstance(solution, str):
            return solution
        return [
            round(value) if is_whole else value
            for value, is_whole in zip(solution, self._is_integer, strict=True)
        ]

    def _iter_bounds(self, relaxed: Any, floors: Any) -> Iterator[tuple[Any, Any]]:
        """Yield lower and upper bounds near the solution `relaxed`, and last the program's own."""
        for minimums in (floors, np.maximum(floors - 1, 0)):
            if minimums.any():
                yield minimums, self._upper_bounds
        minimums = self._reduce_to_row_maximums(floors)
        if minimums.any() and (minimums < floors).any():
            yield minimums, self._upper_bounds
        zeros = np.zeros(len(floors))
        if unused := [index for index in self.group_variables if relaxed[index] < _TOLERANCE]:
            maximums = np.array(self._upper_bounds, float)
            maximums[unused] = 0
            yield zeros, maximums
        yield zeros, self._upper_bounds

    def _reduce_to_row_maximums(self, floors: Any) -> Any:
        """Return `floors`, reduced where they exceed the maximum of a row.

        Rounding down a variable with a negative weight, such as the nodes that have one pattern,
        can leave too little for the others of its row.
        """
        values = floors.tolist()
        for (start, end), maximum in zip(
            pairwise(self._row_starts), self._row_maximums, strict=True
        ):
            terms = list(
                zip(self._row_variables[start:end], self._row_weights[start:end], strict=True)
            )
            excess = sum([values[variable] * weight for variable, weight in terms]) - maximum
            for variable, weight in terms:
                if excess > _TOLERANCE and weight > 0:
                    reduction = min(values[variable], math.ceil(excess / weight))
                    values[variable] -= reduction
                    excess -= reduction * weight
        return np.array(values)

    def _run(self, lower_bounds: Any, upper_bounds: Any, is_relaxed: bool) -> Solution:
        self._spend(len(self._row_weights) // _WEIGHTS_PER_STEP + 1)
        solver = highspy.Highs()  # type: ignore[no-untyped-call]
        for name, value in _OPTIONS.items():
            solver.setOptionValue(name, value)
        solver.passModel(
            len(self._costs),
            len(self._row_minimums),
            len(self._row_weights),
            int(highspy.MatrixFormat.kRowwise),
            int(highspy.ObjSense.kMinimize),
            0.0,
            np.array(self._costs, float),
            lower_bounds,
            np.array(upper_bounds, float),
            np.array(self._row_minimums, float),
            np.array(self._row_maximums, float),
            np.array(self._row_starts[:-1], np.int32),
            np.array(self._row_variables, np.int32),
            np.array(self._row_weights, float),
            np.array(self._is_integer, np.int32) * (not is_relaxed),
        )
        solver.run()
        if solver.getModelStatus() in _INFEASIBLE:
            return "infeasible"
        if solver.getInfo().primal_solution_status != highspy.kSolutionStatusFeasible:
            return "undecided"
        values: list[float] = solver.getSolution().col_value
        return values
