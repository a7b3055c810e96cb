# One method of each kind on death in intensive care.
datasets: [physionet]
methods: [random, permutation, dime, aaco, odin_mf]
budgets: [5, 10, 15]
seeds: 5
