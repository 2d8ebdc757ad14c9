// Follows a pattern that binds `j`: each job's id, and its number of edges.
RETURN collect([j.id, COUNT { (j)-->() }])
