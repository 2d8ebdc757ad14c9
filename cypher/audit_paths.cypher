// The path of every resource.
MATCH (r:Resource)
RETURN collect(coalesce(r.path, ''))
