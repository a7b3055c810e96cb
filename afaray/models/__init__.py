"""Networks that several methods share, and the loop that trains them."""
