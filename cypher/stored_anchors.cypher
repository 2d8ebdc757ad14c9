// The properties of all anchors.
MATCH (a:Anchor) WHERE a._blueprint IS NOT NULL
RETURN collect(properties(a))
