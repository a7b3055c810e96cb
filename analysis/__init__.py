"""One runnable module for each figure, table or result of the papers: `python -m analysis.NAME`."""
