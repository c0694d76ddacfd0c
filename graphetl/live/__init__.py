"""Live datasets: the prepared graph on disk, from which each batch is drawn when it is wanted."""
