"""The smaller programs that are tried first never decide that a program is infeasible."""

from graphmatch.search.linear_program import LinearProgram


def test_a_group_that_the_relaxation_leaves_unused_can_be_in_the_solution():
    program = LinearProgram(lambda steps: None)
    cheap, costly = program.add_variable(1, cost=1), program.add_variable(1, cost=10)
    program.group_variables += [cheap, costly]
    program.add_row({cheap: 2, costly: 1}, 1, 1)
    assert list(program.solve_relaxation()) == [0.5, 0]
    assert program.solve() == [0, 1]


def test_a_mixture_of_patterns_is_rounded_without_solving_the_whole_program(monkeypatch):
    """Half of each of two patterns supplies 4 of both items, which no whole pattern does."""
    program = LinearProgram(lambda steps: None)
    first, second, both = (program.add_variable(1, cost) for cost in (1, 1, 5))
    items = [program.add_variable(), program.add_variable()]
    settled = program.add_variable()
    program.add_row({settled: 1}, 3, 3)
    program.add_row({first: 1, second: 1}, maximum=1)
    for item, pattern in zip(items, (first, second), strict=True):
        other_item = program.add_variable()
        program.add_row({item: 1, pattern: -8}, maximum=0)
        program.add_row({other_item: 1, both: -4}, maximum=0)
        program.add_row({item: 1, other_item: 1}, 4, 4)
    lower_bounds, run = [], program._run

    def record_run(minimums, *arguments, **options):
        lower_bounds.append(minimums)
        return run(minimums, *arguments, **options)

    monkeypatch.setattr(program, "_run", record_run)
    assert program.solve()[both] == 1
    assert lower_bounds[-1][settled] == 3
