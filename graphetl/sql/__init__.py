"""SQL expressions on one row: parsed by sqlglot, typed from the schema, and computed with Arrow."""
