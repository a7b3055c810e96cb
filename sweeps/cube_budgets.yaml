# The figure in the README: a random, a fixed and an adaptive order on CUBE.
datasets: [cube]
methods: [random, permutation, dime]
budgets: [1, 2, 3, 5, 7, 10]
seeds: 5
