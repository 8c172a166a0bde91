"""Tables that are more than their files: Delta Lake, Iceberg and databases. Each is copied to Parquet, streamed."""
