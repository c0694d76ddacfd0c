"""A prepared graph: frozen arrays of ids, edges and features."""
