"""Commands that modify the resource inventory and its statuses."""
