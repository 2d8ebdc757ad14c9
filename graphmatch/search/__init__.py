"""Selects resources for a plan, or explains why none fit. This package performs no I/O itself."""
