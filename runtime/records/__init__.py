"""Results as plain data: what every interface shows, and what is saved as JSON."""
