# Table 1 of the F-Act paper: read own_f1_weighted. Add pbmc once `afaray data pbmc` has fetched it.
datasets: [coil20, isolet, usps, finance, madelon, mice_protein]
methods:
  # Without the budget, the horizon would end a soft-budget episode after 32 purchases.
  - {name: fact, budgets: [{budget: all, alpha: 0}]}
  - lasso
  - random_forest
  - {name: xgboost, tune: default}
  - sefs
  - cae
  - {name: supervised_cae, budgets: [50]}
  - mlp
budgets: [all]
seeds: 3
