// Create the WITHIN edge from each nested job to its parent.
UNWIND $ids AS id
MATCH (child:Job {id: id})
MATCH (parent:Job {id: child.parent})
CREATE (child)-[:WITHIN]->(parent)
