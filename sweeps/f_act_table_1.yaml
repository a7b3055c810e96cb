# Table 1 of the F-Act paper: read own_f1_weighted. Add pbmc once `afaray data pbmc` has fetched it.
# leak_free is off so that the figures compare with the paper's, whose set-ups leak: see docs/data.md.
datasets: [coil20, isolet, usps, finance, madelon, {name: mice_protein, params: {leak_free: false}}]
methods:
  - {name: fact, budgets: [{budget: all, alpha: 0}]}
  - lasso
  - random_forest
  - {name: xgboost, tune: default}
  - sefs
  - {name: cae, params: {class_weight: 0}}  # without labels, as published
  - {name: supervised_cae, budgets: [50]}
  - mlp
budgets: [all]
judge: network  # the quicker one, since the table is by each method's own classifier
seeds: 3
