// Every job, even one that lacks a property.
MATCH (j:Job)
