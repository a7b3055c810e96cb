# The five methods that run on photographs, once each. The curves also give the scores after 5 and 10 patches.
datasets: [imagenette]
methods: [random, permutation, supervised_cae, gdfs, dime]
budgets: [15]
seeds: 1
