"""Textual widgets that draw the records."""
