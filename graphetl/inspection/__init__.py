"""Look at a dataset: as facts, in the terminal, or as a page."""
