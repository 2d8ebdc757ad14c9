// The anchors that have one of these lower-case names, or a part with one.
WITH COLLECT {
  MATCH (b:Blueprint) WHERE any(name IN b.names WHERE name IN $names) RETURN b.id
} AS blueprints
MATCH (a:Anchor) WHERE toLower(a.name) IN $names OR a._blueprint IN blueprints
WITH a ORDER BY a._position
RETURN collect([a.path, a._blueprint, a.name, a._named])
