// Every blueprint as it is stored, and how many resources there are.
RETURN COLLECT { MATCH (b:Blueprint) RETURN [b.id, b.text, b.names] },
       COUNT { (:Resource) }
