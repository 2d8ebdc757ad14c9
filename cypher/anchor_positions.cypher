// Follows a pattern that binds `a`: the position of each anchor.
RETURN collect(a._position) AS positions
