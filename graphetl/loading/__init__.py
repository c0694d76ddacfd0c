"""Datasets to batches. Nothing here imports polars, which is not fork-safe, or a framework before it is asked for."""
