"""The record type `parquet`."""
