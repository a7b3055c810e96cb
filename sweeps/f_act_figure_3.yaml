# Figure 3 of the F-Act paper: F-Act's curve beyond its core, against the baselines on whole rows.
datasets: [coil20, isolet, usps, finance, madelon, mice_protein]
methods: [fact, lasso, random_forest, xgboost, sefs, cae, mlp]
budgets: [all]
seeds: 3
