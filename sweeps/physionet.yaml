# One method of each kind on death in intensive care. Needs the table in $AFARAY_DATA: see docs/data.md.
datasets: [physionet]
methods: [random, permutation, dime, aaco, odin_mf]
budgets: [5, 10, 15]
seeds: 5
