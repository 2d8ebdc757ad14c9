"""One repository for each kind of stored record. Each runs its statements in one transaction."""
