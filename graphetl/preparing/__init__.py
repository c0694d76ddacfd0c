"""From tables to a graph and its seeds: numbering, times, an index for each hop rule, fits and propagation."""
