"""graphmatch as the scheduler of a Flux instance.

`broker_module.py` runs in Flux's own Python, and relays RFC 27 to `worker.py`, which runs in this
one. No other file here uses Flux's bindings.
"""
