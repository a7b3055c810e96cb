"""From a spec to its cells, and which of them a folder still lacks."""
