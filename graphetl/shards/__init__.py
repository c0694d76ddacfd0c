"""The dataset on disk: Parquet shards, shared features and the manifest."""
