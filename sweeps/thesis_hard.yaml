# The thesis's Figures 5.1, 5.3 and 5.5, at each data set's own budgets. Sized for a cluster.
# Unlike the thesis, every method runs on every data set. Imagenette is in thesis_imagenette.yaml.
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
methods:
  - random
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
seeds: 5
