"""Where SQL runs: DuckDB, and the workers that share the events' shards."""
