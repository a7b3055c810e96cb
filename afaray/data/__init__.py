"""Data sets: generators, built-in tables and users' tables, and their splits."""
