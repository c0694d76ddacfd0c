"""The time and number parsers that tables, schemas and requests share, and column lineage. None imports polars."""
