import pytest

from graphmatch.search.solver import StepBudget


@pytest.fixture
def pop_step_count(monkeypatch):
    """Return a function that returns the number of search steps since its previous call."""
    step_counts, spend = [], StepBudget.spend

    def record_and_spend(budget, step_count):
        step_counts.append(step_count)
        spend(budget, step_count)

    def pop_total():
        total = sum(step_counts)
        step_counts.clear()
        return total

    monkeypatch.setattr(StepBudget, "spend", record_and_spend)
    return pop_total
