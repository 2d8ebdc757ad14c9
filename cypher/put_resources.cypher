// Create resources, or give them new labels and properties. A status that is there stays.
UNWIND $resources AS resource
MERGE (r:Resource {path: resource.properties.path})
WITH r, resource, coalesce(r.status, resource.properties.status) AS status
REMOVE r:$(resource.lost)
SET r:$(resource.labels), r = resource.properties, r.status = status
WITH r, resource WHERE resource.anchor IS NOT NULL
MATCH (r)<-[h:HOLDS]-()
SET h._anchor = resource.anchor
