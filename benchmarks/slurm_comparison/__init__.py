"""Compares dry runs with a real slurmctld. docs/slurm-requests.md has the command and result."""
