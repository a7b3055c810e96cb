"""The Method contract, and one file for each method. What several methods share is in `parts`."""
