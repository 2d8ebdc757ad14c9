"""Transactions, loading and audit: the only user of the Neo4j driver."""
