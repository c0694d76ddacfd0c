"""Run a job: prepare the graph, plan the shards, and write them here or on a cluster."""
