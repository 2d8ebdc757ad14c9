// Read the ledger without waiting for its lock.
MATCH (l:Ledger {id: 'graphmatch'})
RETURN l {.format, .loading, .stamp, .health, .jobs, .events, .due, .clock, .real_clock_event,
          .quota_stamp},
       CASE WHEN l.stamp <> $stamp THEN l.catalog END,
       []
