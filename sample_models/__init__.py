"""Small models that each show one thing."""
