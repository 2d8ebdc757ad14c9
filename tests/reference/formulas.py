"""Builds SMT-LIB text, which z3 parses much faster than its Python objects can be built."""

from fractions import Fraction

import z3


class SmtFormula:
    def __init__(self):
        self.lines = []

    def declare_variable(self, sort="Bool"):
        name = f"v{len(self.lines)}"
        self.lines.append(f"(declare-const {name} {sort})")
        return name

    def require(self, *terms):
        self.lines += [f"(assert {term})" for term in terms]

    def is_satisfiable_with(self, terms):
        """Return whether this formula and all of `terms` can hold together."""
        solver = z3.SimpleSolver()
        solver.from_string("\n".join([*self.lines, f"(assert {make_and(terms)})"]))
        verdict = solver.check()
        assert verdict != z3.unknown, solver.reason_unknown()
        return verdict == z3.sat


def make_or(terms):
    return f"(or false {' '.join(terms)})"


def make_and(terms):
    return f"(and true {' '.join(terms)})"


def make_not(term):
    return f"(not {term})"


def make_implication(condition, term):
    return f"(=> {condition} {term})"


def make_exact_count(number, terms):
    """Return a term that is true if exactly `number` of `terms` are true."""
    if not terms or number > len(terms):
        return "false" if number else "true"
    return f"((_ pbeq {int(number)} {'1 ' * len(terms)}) {' '.join(terms)})"


def make_at_most(number, terms):
    return f"((_ at-most {number}) false {' '.join(terms)})"


def make_indicator(term, value=1):
    """Return a term that is `value` if `term` is true, and otherwise 0."""
    return f"(ite {term} {make_real(value)} 0.0)"


def make_sum(terms):
    return f"(+ 0.0 {' '.join(terms)})"


def make_real(number):
    exact = Fraction(str(number))
    text = f"(/ {abs(exact.numerator)}.0 {exact.denominator}.0)"
    return f"(- {text})" if exact < 0 else text
