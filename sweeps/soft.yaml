# Every method under soft budgets: its own range of alphas, and an equal average spend.
datasets: [cube]
methods: [random, permutation, supervised_cae, eddi, gdfs, dime, aaco, aaco_nn, jafa, ol, ol_mask, odin_mf, odin_mb]
alphas: default
target_costs: [4]
seeds: 2
