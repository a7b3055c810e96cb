# Relative paths start from '/tmp/example'.
budgets:
- budget: 3.0
  train_budget: 3.0
  train_alpha:
datasets:
- target: y
  split_by: patient
  costs:
    a: 2.0
  default_cost: 1.0
  positive: ill
  error_costs:
    false_negative: 3.0
    false_positive: 1.0
  report_by:
  - site
  label: table
  params: {}
  path: table.csv
methods:
- label: random
  params: {}
  name: random
- label: lasso
  params: {}
  name: lasso
  tune:
    C:
    - 0.1
    - 10
seeds:
- 0
keep_probabilities: true
