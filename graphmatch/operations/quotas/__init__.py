"""Quotas: setting and listing them, and enforcing them on matches and on changes to jobs."""
