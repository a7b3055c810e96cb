"""Running cells on Ray."""
