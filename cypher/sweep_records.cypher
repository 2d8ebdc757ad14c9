// Delete some of the anchors, jobs, events, quotas and blueprints that graphmatch made.
CALL () {
  MATCH (n:Anchor) WHERE n._blueprint IS NOT NULL RETURN n
  UNION ALL
  MATCH (n:Job) WHERE n._number IS NOT NULL RETURN n
  UNION ALL
  MATCH (n:LedgerEvent|LedgerSubscriber|LedgerQuota|LedgerPendingJob|Retired)
  WHERE n.id IS NOT NULL OR n._retired RETURN n
  UNION ALL
  MATCH (n:Blueprint) WHERE n.names IS NOT NULL AND n.text IS NOT NULL RETURN n
}
WITH n LIMIT $limit
DETACH DELETE n
RETURN count(*)
