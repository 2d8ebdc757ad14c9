// Remove HAS_A and USES edges.
UNWIND $edges AS row
WITH row[0] AS edgeType, row[1] AS sourcePath, row[2] AS targetPath
MATCH (:Resource {path: sourcePath})-[e:HAS_A|USES]->(:Resource {path: targetPath})
WHERE type(e) = edgeType
DELETE e
