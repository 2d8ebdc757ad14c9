// Delete resources. One that a past job held becomes a (:Retired) node, to keep the history.
UNWIND $paths AS path
MATCH (r:Resource {path: path})
CALL (r) { MATCH (r)-[e:CONTAINS|HAS_A|USES]-() DELETE e }
WITH r, labels(r) AS labels, EXISTS { (r)<-[:HELD]-() } AS hasHistory
CALL (r, labels, hasHistory) {
  WITH * WHERE hasHistory
  REMOVE r:$(labels)
  SET r:Retired, r = {path: r.path, name: r.name, type: r.type, _retired: true}
}
WITH r WHERE NOT hasHistory
DETACH DELETE r
