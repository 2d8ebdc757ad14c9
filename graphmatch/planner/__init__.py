"""Binds a request to a cluster's catalog, and compiles filters and patterns to Cypher."""
