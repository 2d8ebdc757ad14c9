// Store the id of the last event that a subscriber has processed.
MERGE (s:LedgerSubscriber {id: $id})
SET s.acknowledged = $event
