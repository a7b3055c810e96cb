# Every method of the thesis on CUBE at budget 5, and the judge on all features.
datasets: [cube]
methods:
  - {name: random, budgets: [5, all]}
  - permutation
  - supervised_cae
  - eddi
  - gdfs
  - dime
  - aaco
  - aaco_nn
  - jafa
  - ol
  - ol_mask
  - odin_mf
  - odin_mb
budgets: [5]
seeds: 5
