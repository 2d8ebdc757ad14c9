// The anchors that these ones contain.
UNWIND $paths AS path
MATCH (a:Anchor) USING INDEX SEEK a:Anchor(path)
WHERE a.path STARTS WITH path + '/'
