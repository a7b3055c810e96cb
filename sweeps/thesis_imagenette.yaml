# The Imagenette panels of the thesis's Figures 5.1 to 5.4. Sized for a cluster.
datasets: [imagenette]
methods:
  - random
  - supervised_cae
  - {name: gdfs, alphas: default}
  - {name: dime, alphas: default}
budgets: [5, 10, 15]
seeds: 5
