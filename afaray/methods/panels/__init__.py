"""What `fixed`, `panel`, `cascade` and `boosted` share: models of a few columns, and the search for those columns."""
