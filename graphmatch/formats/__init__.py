"""Parsers and printers of values: documents, hostlists, times, tables and Slurm's values."""
