// Create edges between resources.
UNWIND $edges AS row
WITH row[0] AS edgeType, row[1] AS sourcePath, row[2] AS targetPath
MATCH (source:Resource {path: sourcePath})
MATCH (target:Resource {path: targetPath})
CREATE (source)-[:$(edgeType)]->(target)
