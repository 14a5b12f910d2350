"""What changed between two plans, or two profiles."""
