from hypothesis import given
from hypothesis import strategies as st

from graphmatch.model.filters import And, Comparison, Not, Or, matches_filter
from graphmatch.planner.filter_compiler import relax_filter

KEYS = st.sampled_from("ab")
VALUES = st.sampled_from([False, True, 0, 1, 2**70, "x", "y"])
FILTERS = st.recursive(
    st.builds(Comparison, KEYS, st.sampled_from(["=", "<", ">=", "has"]), VALUES)
    | st.builds(Comparison, KEYS, st.just("in"), st.frozensets(VALUES))
    | st.builds(Comparison, KEYS, st.just("=~"), st.just("x.*")),
    lambda terms: (
        st.builds(Not, terms)
        | st.builds(And, st.lists(terms, max_size=10).map(tuple))
        | st.builds(Or, st.lists(terms, max_size=10).map(tuple))
    ),
    max_leaves=12,
)


@given(FILTERS, st.dictionaries(KEYS, VALUES | st.lists(VALUES, max_size=2)))
def test_prefilter_accepts_everything_that_the_filter_accepts(condition, properties):
    prefilter = relax_filter(condition)
    if prefilter and matches_filter(condition, properties):
        assert matches_filter(prefilter, properties)


def test_prefilter_drops_an_unsupported_term_from_and_but_drops_the_whole_or():
    comparison = Comparison("a", "=", 1)
    assert relax_filter(And((comparison, Not(comparison)))) == And((comparison,))
    assert relax_filter(Or((comparison, Not(comparison)))) is None
    assert relax_filter(Or((comparison,) * 9)) is None
