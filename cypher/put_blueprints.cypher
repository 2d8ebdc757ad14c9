// Store new blueprints, and remove those that no anchor has any more.
CALL () { MATCH (b:Blueprint) WHERE b.id IN $unused DELETE b }
UNWIND $blueprints AS blueprint
CREATE (b:Blueprint)
SET b = blueprint
