"""Audits the stored graph."""

from graphmatch.model.errors import NoCluster
from graphmatch.model.violations import Violation
from graphmatch.operations.incremental_reads import read_incrementally
from graphmatch.operations.transactions import TransactionManager, resolve_current_time
from graphmatch.store.audit import GraphAudit


def find_violations(transactions: TransactionManager) -> list[Violation]:
    """Return the violations in the stored graph, or an empty list if there is no cluster.

    It uses no `UnitOfWork`, which would release expired jobs and rely on the audited data.
    """
    audit = GraphAudit()
    try:
        ledger = read_incrementally(transactions, audit)
    except NoCluster:
        return []
    return audit.list_violations(ledger, resolve_current_time(ledger.simulated_time))
