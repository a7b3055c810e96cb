"""From a spec to cells, their stages and Tune trials."""
