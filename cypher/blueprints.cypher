// The texts of these blueprints.
MATCH (b:Blueprint) WHERE b.id IN $ids
RETURN b.id, b.text
