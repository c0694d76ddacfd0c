"""Infer a first schema from tables, for `graphetl init`. Start reading at `infer`."""
