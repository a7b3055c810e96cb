# Relative paths start from '/tmp/example'.
budgets:
- budget: 1.0
  train_budget: 1.0
  train_alpha:
target_costs:
- 2.0
datasets:
- label: noisy_xor
  params:
    train_rows: 64
    validation_rows: 16
    test_rows: 8
    rule:
  name: noisy_xor
methods:
- label: random
  params: {}
  name: random
- label: permutation
  params:
    repeats: 2
  name: permutation
seeds:
- 0
keep_probabilities: true
