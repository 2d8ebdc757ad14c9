"""Replays a recorded workload in simulated time, through the real scheduling pass."""

from graphmatch.simulation.comparison import replay
from graphmatch.simulation.results import Replay

__all__ = ["Replay", "replay"]
