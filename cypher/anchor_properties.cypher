// All the properties of these anchors.
UNWIND $paths AS path
MATCH (a:Anchor {path: path}) USING INDEX SEEK a:Anchor(path)
RETURN collect(properties(a))
