# The thesis's Figures 5.2 and 5.4, with the methods that it runs under soft budgets. Sized for a cluster.
datasets:
  - cube
  - cube_nuc
  - cube_nm
  - cube_nm_noiseless
  - mnist
  - fashion_mnist
  - diabetes
  - physionet
  - miniboone
  - actg175
  - ckd
  - bank_marketing
methods: [random, eddi, gdfs, dime, aaco, aaco_nn, jafa, odin_mf, odin_mb]
alphas: default
seeds: 5
