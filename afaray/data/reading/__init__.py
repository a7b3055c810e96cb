"""From a file or a frame to named cells, and from cells to numbers, dates and categories."""
