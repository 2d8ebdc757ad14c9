// Delete one quota.
MATCH (q:LedgerQuota {id: $id})
DELETE q
