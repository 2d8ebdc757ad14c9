"""The public operations, which combine the planner, the search and the store in transactions."""
