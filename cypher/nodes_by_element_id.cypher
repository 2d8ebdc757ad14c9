// The nodes that have these element ids.
UNWIND $ids AS id
MATCH (n) WHERE elementId(n) = id
RETURN collect(n)
