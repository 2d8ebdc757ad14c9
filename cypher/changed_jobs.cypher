// The number of events after $after, the jobs that they name, and those jobs' live holds by anchor.
MATCH (e:LedgerEvent) WHERE e.id > $after
WITH count(e) AS eventCount, collect(DISTINCT e.job) AS ids
RETURN eventCount, ids, COLLECT {
  UNWIND ids AS id
  MATCH (j:Job {id: id})-[h:HOLDS]->(r)
  WITH h._anchor AS anchor, collect([j.id, r.path, h.amount, h.exclusive, h.start, h.end, h.phase,
                                     j.state = 'allocated', j.end, j.parent,
                                     CASE WHEN j.kind IS NULL THEN j.owner END,
                                     j.owner_exclusive]) AS holds
  RETURN [anchor, holds]
} AS holdsByAnchor
