# Figure 3 of the F-Act paper: F-Act's curve beyond its core, against the baselines on whole rows.
# leak_free is off so that the figures compare with the paper's, whose set-ups leak: see docs/data.md.
datasets: [coil20, isolet, usps, finance, madelon, {name: mice_protein, params: {leak_free: false}}]
methods:
  - fact
  - lasso
  - random_forest
  - xgboost
  - sefs
  - {name: cae, params: {class_weight: 0}}  # without labels, as published
  - mlp
budgets: [all]
seeds: 3
