datasets:
- path: table.csv
  target: diagnosis
  known:
  - age
  groups:
    lipids:
    - ldl
    - hdl
  costs:
    lipids: 12.5
    troponin: 20
    biopsy: 15
  default_cost: 3
  discounts:
    blood:
      lipids: 10.5
      troponin: 18
- path: patients.csv
  target: y
  split_by: patient
  positive: ill
  error_costs:
    false_negative: 3
    false_positive: 1
  report_by:
  - site
  horizon: 2
methods:
- name: aaco
- name: aaco_dr
- name: aaco_mask_aware
- name: aaco_nn
  params:
    steps: 60
    hidden:
    - 8
- name: aaco_zero_fill
- name: cae
  params:
    steps: 60
    width: 8
- name: dime
  params:
    steps: 60
    hidden:
    - 8
- name: dime_ipw
  params:
    steps: 60
    hidden:
    - 8
- name: eddi
  params:
    steps: 60
- name: fact
  params:
    steps: 60
    width: 8
- name: gdfs
  params:
    steps: 60
    hidden:
    - 8
- name: jafa
  params:
    steps: 60
    hidden:
    - 8
    width: 8
- name: lasso
- name: lookahead
- name: mlp
  params:
    steps: 60
    width: 8
- name: odin_mb
  params:
    steps: 60
    hidden:
    - 8
- name: odin_mf
  params:
    steps: 60
    hidden:
    - 8
- name: ol
  params:
    steps: 60
    hidden:
    - 8
- name: ol_mask
  params:
    steps: 60
    hidden:
    - 8
- name: permutation
- name: random
- name: random_forest
  params:
    trees: 4
- name: sefs
  params:
    steps: 60
    width: 8
- name: supervised_cae
  params:
    steps: 60
- name: xgboost
  params:
    rounds: 5
- name: lasso
  label: tuned
  tune:
    C:
    - 0.001
    - 10
- name: aaco_nn
  label: per alpha
  params:
    steps: 30
    hidden:
    - 4
- name: permutation
  label: completed
  completion: true
- name: plug_in.py:LeftToRight
seeds:
- 0
keep_probabilities: true
parts:
- datasets:
  - table
  methods:
  - aaco
  - aaco_dr
  - aaco_mask_aware
  - aaco_nn
  - aaco_zero_fill
  - cae
  - dime
  - dime_ipw
  - eddi
  - fact
  - gdfs
  - jafa
  - lasso
  - lookahead
  - mlp
  - odin_mb
  - odin_mf
  - ol
  - ol_mask
  - permutation
  - random
  - random_forest
  - sefs
  - supervised_cae
  - xgboost
  - tuned
  - completed
  - LeftToRight
  budgets:
  - 38
- datasets:
  - table
  methods:
  - random
  budgets:
  - all
- datasets:
  - table
  methods:
  - per alpha
  target_costs:
  - 20
- datasets:
  - patients
  methods:
  - random
  - lasso
  alphas:
  - 0
  missingness:
    rates:
    - 0.3
    at: test
