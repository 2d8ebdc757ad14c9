// Each anchor that has parts which are not up, with their suffixes.
MATCH (a:Anchor) WHERE a._down IS NOT NULL
RETURN collect([a.path, a._down]) AS anchors
