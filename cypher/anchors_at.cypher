// The anchors that have these paths.
UNWIND $paths AS path
MATCH (a:Anchor {path: path}) USING INDEX SEEK a:Anchor(path)
