// The statuses of these resources.
UNWIND $paths AS path
MATCH (r:Resource {path: path})
RETURN collect([path, r.status])
