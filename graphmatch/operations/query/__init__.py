"""Read-only queries: link patterns, Cypher, the cookbook and the data of the workbench."""
