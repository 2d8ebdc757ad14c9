// Create the records of resources that were removed, and return their element ids.
UNWIND $resources AS row
WITH row[0] AS path, row[1] AS name, row[2] AS resourceType
CREATE (r:Retired {path: path, name: name, type: resourceType, _retired: true})
RETURN collect(elementId(r))
