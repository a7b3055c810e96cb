"""A spec as checked data."""
