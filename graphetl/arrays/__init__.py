"""Flat arrays and the loops over them. Nothing here knows about graphs."""
