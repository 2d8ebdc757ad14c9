"""Decides large requests by counting, where backtracking over single nodes would not end.

Nodes that admit the same patterns of matches, and lie in the same racks, switches and pools, form
a class. An integer program chooses how many nodes of each class get each pattern. It omits what it
cannot express, so a request that it refutes does not fit, and its solution is only a proposal,
which the search then matches resource by resource.
"""
