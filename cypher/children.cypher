// The live jobs that are nested directly in this one.
MATCH (:Job {id: $id})<-[:WITHIN]-(j:Job) WHERE j.state <> 'released'
WITH j ORDER BY j._number
