"""Requests on large clusters whose verdict is known by construction.

A feasible case constructs a placement on the free resources, and requests 90% to 100% of it. Its
infeasible variant exceeds an upper bound. Nothing here uses the planner or the search.
"""
