# What two cores finish of both papers' experiments. docs/results.md reads its results.
datasets:
  - {name: cube, budgets: [5]}
  - {name: cube_nuc, budgets: [4]}
  - {name: cube_nm, budgets: [7]}
  - {name: cube_nm_noiseless, budgets: [7]}
  - {name: digits, budgets: [5]}
  - {name: physionet, budgets: [4]}
  - {name: mice_protein, params: {leak_free: false}}  # split by row, as in the F-Act paper
  - madelon
  - isolet
methods:
  - random
  - permutation
  - supervised_cae
  - eddi
  - gdfs
  - dime
  - dime_ipw
  - aaco
  - aaco_nn
  - aaco_zero_fill
  - aaco_mask_aware
  - aaco_dr
  # AFABench's search on grouped features.
  - {name: aaco_mask_aware, label: aaco_single, params: {search: single}}
  - jafa
  - ol
  - ol_mask
  - {name: odin_mf, params: {reward: cumulative}}  # the reward of the thesis's code
  - {name: odin_mb, params: {reward: cumulative}}
  - lookahead
  - fact
  - {name: fact, label: fact_selected_only, params: {selected_only: true}}
  - lasso
  - random_forest
  - xgboost
  - sefs
  - {name: cae, params: {class_weight: 0}}  # without labels, as published
  - mlp
  - {name: lasso, label: lasso_ice, params: {imputer: ice}}
  - {name: random_forest, label: random_forest_ice, params: {imputer: ice}}
  - {name: xgboost, label: xgboost_ice, params: {imputer: ice}}
  - {name: mlp, label: mlp_ice, params: {imputer: ice}}
  - {name: lasso, label: lasso_missforest, params: {imputer: missforest}}
  - {name: random_forest, label: random_forest_missforest, params: {imputer: missforest}}
  - {name: xgboost, label: xgboost_missforest, params: {imputer: missforest}}
judge: network  # as in the thesis
seeds: 3
parts:
  # Thesis 5.1: every method at one hard budget.
  - datasets: [cube, cube_nuc, cube_nm, cube_nm_noiseless, digits, physionet]
    methods: [random, permutation, supervised_cae, eddi, gdfs, dime, aaco, aaco_nn, jafa, ol, ol_mask, odin_mf, odin_mb,
              lookahead, fact]
  # Those that train once for all budgets, also at a smaller and a larger one.
  - datasets: [cube, digits]
    methods: &trained_once [random, permutation, eddi, gdfs, dime, aaco, lookahead, fact]
    budgets: [3, 5, 10]
  - {datasets: [cube_nuc, physionet], methods: *trained_once, budgets: [2, 4, 7]}
  - {datasets: [cube_nm, cube_nm_noiseless], methods: *trained_once, budgets: [3, 7, 14]}
  # Soft budgets.
  - {datasets: [cube, digits], methods: [random, eddi, gdfs, dime, aaco], alphas: default}
  - {datasets: [cube], methods: [odin_mf], alphas: default}

  # Thesis 5.2, at each data set's largest budget.
  - datasets: &context [cube_nm, cube_nm_noiseless]
    methods: &mitigated [dime, dime_ipw, aaco_zero_fill, aaco_mask_aware, aaco_dr, ol_mask]
    budgets: [14]
    missingness: {mechanisms: [mcar], rates: [0, 0.3, 0.7]}
  - datasets: *context
    methods: *mitigated
    budgets: [14]
    missingness: &worst {mechanisms: [mcar, mar, mnar_logistic], rates: [0, 0.7]}
  - {datasets: [digits], methods: *mitigated, budgets: [10], missingness: *worst}
  - {datasets: [physionet], methods: *mitigated, budgets: [7], missingness: *worst}
  # The same with AFABench's masks and search.
  - {datasets: *context, methods: [aaco_single]}
  - datasets: *context
    methods: [dime, aaco_mask_aware, aaco_single, ol_mask]
    budgets: [14]
    missingness: {mechanisms: [mcar], rates: [0, 0.7], unit: [action, column]}

  # F-Act's Tables 1 and 3, Figures 2 and 3, and its ranking beside adaptive methods.
  - datasets: &wide [mice_protein, madelon, isolet]
    methods: [fact, fact_selected_only]
    budgets: [{budget: all, alpha: 0}]
  - datasets: *wide
    methods: [fact, lasso, random_forest, xgboost, sefs, cae, mlp, lasso_ice, random_forest_ice, xgboost_ice, mlp_ice]
    budgets: ["5%", "80%", all]
  - datasets: *wide
    methods: [lasso_missforest, random_forest_missforest, xgboost_missforest]
    budgets: ["5%", "80%"]
  - datasets: *wide
    methods: [fact, lasso, random_forest, xgboost, mlp]
    budgets: [all]
    missingness: {rates: [0.2, 0.8], at: test}
  - {datasets: [mice_protein, madelon], methods: [fact, gdfs, dime, aaco], budgets: [5, 10]}
