"""Explains a refusal: what is short, which jobs hold it, and when they release it."""

from graphmatch.search.shortfall.diagnosis import compute_shortfall
from graphmatch.search.shortfall.waiting import add_earliest_start, add_endless_jobs

__all__ = ["add_earliest_start", "add_endless_jobs", "compute_shortfall"]
