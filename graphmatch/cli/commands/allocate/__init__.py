"""Commands that create jobs."""
