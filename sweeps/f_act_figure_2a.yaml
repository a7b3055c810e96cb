# Figure 2a of the F-Act paper: features are missing at random in the test rows, and all that is left is bought.
# leak_free is off so that the figures compare with the paper's, whose set-ups leak: see docs/data.md.
datasets: [coil20, isolet, usps, finance, madelon, {name: mice_protein, params: {leak_free: false}}]
methods:
  - fact
  - {name: lasso, vary: {imputer: [mean, ice, missforest]}}
  - {name: random_forest, vary: {imputer: [mean, ice, missforest]}}
  - {name: xgboost, vary: {imputer: [mean, ice, missforest]}}
  - {name: mlp, vary: {imputer: [mean, ice, missforest]}}
budgets: [all]
missingness: {mechanisms: [mcar], rates: [0, 0.2, 0.4, 0.6, 0.8, 0.9, 0.95], at: test}
seeds: 3
