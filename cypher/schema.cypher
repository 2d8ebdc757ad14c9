// The constraints and indexes, one statement to a paragraph.
CREATE CONSTRAINT graphmatch_ledger IF NOT EXISTS FOR (l:Ledger) REQUIRE l.id IS UNIQUE;

CREATE CONSTRAINT graphmatch_resource IF NOT EXISTS FOR (r:Resource) REQUIRE r.path IS UNIQUE;

CREATE CONSTRAINT graphmatch_job IF NOT EXISTS FOR (j:Job) REQUIRE j.id IS UNIQUE;

CREATE INDEX graphmatch_job_number IF NOT EXISTS FOR (j:Job) ON (j._number);

CREATE INDEX graphmatch_job_state IF NOT EXISTS FOR (j:Job) ON (j.state);

CREATE INDEX graphmatch_job_alias IF NOT EXISTS FOR (j:Job) ON (j.alias);

CREATE INDEX graphmatch_job_due IF NOT EXISTS FOR (j:Job) ON (j._due);

CREATE INDEX graphmatch_event IF NOT EXISTS FOR (e:LedgerEvent) ON (e.id);

CREATE INDEX graphmatch_blueprint IF NOT EXISTS FOR (b:Blueprint) ON (b.id);

CREATE INDEX graphmatch_anchor_path IF NOT EXISTS FOR (a:Anchor) ON (a.path);

CREATE INDEX graphmatch_anchor_position IF NOT EXISTS FOR (a:Anchor) ON (a._position);

CREATE INDEX graphmatch_anchor_order IF NOT EXISTS FOR (a:Anchor) ON (a._order);

CREATE INDEX graphmatch_hold IF NOT EXISTS FOR ()-[h:HOLDS]-() ON (h._anchor);

CALL db.awaitIndexes(300)
