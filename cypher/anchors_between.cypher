// The properties of the anchors in these ranges of positions.
UNWIND $ranges AS row
WITH row[0] AS firstPosition, row[1] AS lastPosition
MATCH (a:Anchor) WHERE firstPosition <= a._position <= lastPosition
RETURN collect(DISTINCT properties(a))
