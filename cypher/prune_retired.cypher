// Delete up to $limit records of removed resources that no HELD edge references.
MATCH (r:Retired) WHERE r._retired AND NOT EXISTS { (r)<-[:HELD]-() }
WITH r LIMIT $limit
DETACH DELETE r
RETURN count(*)
