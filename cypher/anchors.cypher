// Follows a pattern that binds `a`: each anchor and its containers, with the holds that lie in them.
WITH collect(a) AS found, collect(DISTINCT left(a.path, size(a.path) - size(a.name) - 1)) AS above
RETURN size(found) AS matched, COLLECT {
  UNWIND found + COLLECT {
    UNWIND above AS path
    MATCH (c:Anchor {path: path})<-[:CONTAINS*0..]-(container) USING INDEX SEEK c:Anchor(path)
    RETURN DISTINCT container
  } AS a
  RETURN [a.path, a._blueprint, a._position, a._order, a._down, a.weight, COLLECT {
    MATCH (j)-[h:HOLDS {_anchor: a.path}]->(r) USING INDEX SEEK h:HOLDS(_anchor)
    RETURN [j.id, r.path, h.amount, h.exclusive, h.start, h.end, h.phase,
            j.state = 'allocated', j.end, j.parent,
            CASE WHEN j.kind IS NULL THEN j.owner END, j.owner_exclusive]
  }]
} AS anchors
