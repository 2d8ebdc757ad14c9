// Every anchor in the order of the cluster's file, with the statuses of its parts that are not up.
MATCH (a:Anchor) WHERE a._blueprint IS NOT NULL
WITH a ORDER BY a._line
RETURN collect([a.path, a._blueprint, COLLECT {
  UNWIND a._down AS suffix
  MATCH (r:Resource {path: a.path + suffix})
  RETURN [suffix, r.status]
}])
