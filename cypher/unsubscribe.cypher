// Delete a subscriber.
MATCH (s:LedgerSubscriber {id: $id})
DELETE s
