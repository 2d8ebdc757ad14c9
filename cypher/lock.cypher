// Write-lock the ledger, and only then read it. It also tells which of the job ids are taken.
MATCH (l:Ledger {id: 'graphmatch'})
SET l.locked = true
REMOVE l.locked
RETURN l {.format, .loading, .stamp, .health, .jobs, .events, .due, .clock, .real_clock_event,
          .quota_stamp},
       CASE WHEN l.stamp <> $stamp THEN l.catalog END,
       COLLECT { MATCH (j:Job) WHERE j.id IN $ids RETURN j.id }
