# Figure 2a of the F-Act paper: features are missing at random in the test rows, and all that is left is bought.
datasets: [coil20, isolet, usps, finance, madelon, mice_protein]
methods:
  - fact
  - {name: lasso, vary: {imputer: [mean, ice, missforest]}}
  - {name: random_forest, vary: {imputer: [mean, ice, missforest]}}
  - {name: xgboost, vary: {imputer: [mean, ice, missforest]}}
  - {name: mlp, vary: {imputer: [mean, ice, missforest]}}
budgets: [all]
missingness: {mechanisms: [mcar], rates: [0, 0.2, 0.4, 0.6, 0.8, 0.9, 0.95], at: test}
seeds: 3
