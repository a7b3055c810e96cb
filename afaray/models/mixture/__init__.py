"""A mixture model of the rows and their classes."""
