// The anchors in which the live top-level jobs of $owners have holds.
MATCH (j:Job) USING INDEX SEEK j:Job(state)
WHERE j.state IN ['allocated', 'reserved']
  AND j.owner IN $owners AND j.parent IS NULL AND j.kind IS NULL
MATCH (j)-[h:HOLDS]->()
RETURN collect(DISTINCT h._anchor)
