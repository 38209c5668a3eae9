"""Storage: schemas, Parquet files, the manifest that commits them, and the DuckDB file of views."""
