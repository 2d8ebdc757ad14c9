"""Writers that format a job or a cluster for other programs, terminals and notebooks."""
