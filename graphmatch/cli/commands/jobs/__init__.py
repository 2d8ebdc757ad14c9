"""Commands that modify and list existing jobs."""
