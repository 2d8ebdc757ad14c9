// Create or replace quotas.
UNWIND $quotas AS properties
MERGE (q:LedgerQuota {id: properties.id})
SET q = properties
