"""The rewrites that come before placement, for every provider."""
