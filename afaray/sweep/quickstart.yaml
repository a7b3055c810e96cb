# What `afaray run` runs when it is given no spec. It needs no download.
datasets:
  - {name: cube, budgets: [3, 5]}
  - {name: breast_cancer, budgets: [2, 4]}
methods: [random, permutation, dime, aaco]
seeds: 5
