# CUBE-NUC has each feature twice: x0 to x9 cost 2/3, and x10 to x19 cost 4/3.
datasets: [cube_nuc]
methods: [random, eddi, gdfs, dime]
budgets: [4]
seeds: 5
