// The last run of the job that has each of these aliases.
MATCH (j:Job) WHERE j.alias IN $aliases
WITH j ORDER BY j.start DESC
WITH j.alias AS alias, collect(j)[0] AS j
