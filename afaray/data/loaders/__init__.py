"""The real data sets that load by name: for each its files, its reader and its defaults."""
