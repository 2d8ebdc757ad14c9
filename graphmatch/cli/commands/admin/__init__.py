"""Commands that administer the database, its stored data and the HTTP service."""
