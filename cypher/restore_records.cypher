// Create events and subscribers.
FOREACH (event IN $events | CREATE (e:LedgerEvent) SET e = event)
FOREACH (subscriber IN $subscribers | CREATE (s:LedgerSubscriber) SET s = subscriber)
