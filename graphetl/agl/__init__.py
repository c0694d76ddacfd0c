"""Move jobs and samples between Ant Graph Learning (AGL) and graphetl."""
