"""Folders in a fixed layout, one module for each. Its function gives a schema, or None for another layout."""
