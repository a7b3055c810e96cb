"""Models that predict the class from any subset of the actions: the judge, and what methods plan on."""
