// Follows a pattern that binds `j`: remove the jobs with their history.
DETACH DELETE j
