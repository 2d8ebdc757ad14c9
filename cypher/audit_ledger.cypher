// Statistics of the event ids, and the other records that must be consistent with the ledger.
MATCH (l:Ledger {id: 'graphmatch'})
CALL () {
  MATCH (e:LedgerEvent)
  RETURN count(e) AS events, count(DISTINCT e.id) AS ids, min(e.id) AS first, max(e.id) AS last
}
CALL () {
  MATCH (j:Job) RETURN count(j._number) - count(DISTINCT j._number) AS repeats
}
RETURN coalesce(l.pruned, 0), events, ids, first, last, repeats, COLLECT {
  MATCH (s:LedgerSubscriber) WHERE s.acknowledged > l.events RETURN s.id
}, COLLECT {
  MATCH (n)-[:HOLDS]->(r:Resource) WHERE NOT n:Job RETURN r.path
}
