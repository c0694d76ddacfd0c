"""Draw subgraphs, a hop at a time, for a chunk of samples."""
