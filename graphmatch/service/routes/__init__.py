"""The routes, by subject. A route's `name` is its OpenAPI operation id, which must not change."""
