# Figure 2b of the F-Act paper: each method collects features by its own ranking, and the rest are missing.
# leak_free is off so that the figures compare with the paper's, whose set-ups leak: see docs/data.md.
datasets: [coil20, isolet, usps, finance, madelon, {name: mice_protein, params: {leak_free: false}}]
methods:
  - fact
  - {name: lasso, vary: {imputer: [mean, ice, missforest]}}
  - {name: random_forest, vary: {imputer: [mean, ice, missforest]}}
  - {name: xgboost, vary: {imputer: [mean, ice, missforest]}}
  - {name: sefs, vary: {imputer: [mean, ice, missforest]}}
budgets: ["2%", "5%", "10%", "20%", "40%", "60%", "80%", all]
seeds: 3
