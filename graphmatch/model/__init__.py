"""Frozen values that every other folder shares. It imports nothing else of graphmatch."""
