"""Runs a graph on a device, and times it."""
