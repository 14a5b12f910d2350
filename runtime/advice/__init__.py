"""Findings: the root causes behind a plan, and their remedies."""
