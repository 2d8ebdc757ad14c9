// Delete the pending jobs that have these ids, and create the given ones.
CALL () { MATCH (p:LedgerPendingJob) WHERE p.id IN $ids AND NOT p:Resource DELETE p }
CALL () { UNWIND $jobs AS properties CREATE (p:LedgerPendingJob) SET p = properties }
