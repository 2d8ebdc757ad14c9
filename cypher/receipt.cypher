// Whether the transaction that wrote this event was committed.
RETURN EXISTS { MATCH (e:LedgerEvent {id: $id}) WHERE e._receipt = $receipt }
