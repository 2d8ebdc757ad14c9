// Whether a database without a graphmatch ledger has nodes with labels that graphmatch uses.
RETURN NOT EXISTS { (:Ledger {id: 'graphmatch'}) }
   AND EXISTS { (:Job|Resource|Anchor|Blueprint|Ledger|LedgerEvent) }
