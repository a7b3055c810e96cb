"""The results folder: its Parquet tables, how they are written and read, and statistics on them."""
