// Set the properties of released jobs, and make their history last from their start to their release.
UNWIND $jobs AS properties
MATCH (j:Job {id: properties.id}) WHERE j.state = 'released'
SET j += properties
WITH j
MATCH (j)-[h:HELD]->()
WITH j, h, CASE WHEN h.dropped AND h.end < j.released THEN h.end ELSE j.released END AS end
SET h.end = end,
    h.start = CASE WHEN end < h.start OR end < j.start THEN end
                   WHEN h.start < j.start THEN j.start ELSE h.start END
