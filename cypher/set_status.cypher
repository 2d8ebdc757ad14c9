// Set the status of resources, and store on each anchor the suffixes of its parts that are not up.
CALL () {
  UNWIND $paths AS path
  MATCH (r:Resource {path: path})
  SET r.status = $status
}
UNWIND $anchors AS row
WITH row[0] AS path, row[1] AS downSuffixes
MATCH (a:Anchor {path: path}) USING INDEX SEEK a:Anchor(path)
SET a._down = downSuffixes
