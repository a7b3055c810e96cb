# The thesis's Figures 5.1, 5.3 and 5.5, at each data set's own budgets. Sized for a cluster.
# Unlike the thesis, every method runs on every data set. Imagenette is in thesis_imagenette.yaml.
# leak_free is off so that the figures compare with the paper's, whose set-ups leak: see docs/data.md.
datasets:
  - cube
  - cube_nuc
  - cube_nm
  - cube_nm_noiseless
  - mnist
  - fashion_mnist
  - {name: diabetes, params: {leak_free: false}}
  - {name: physionet, params: {leak_free: false}}
  - {name: miniboone, params: {leak_free: false}}
  - {name: actg175, params: {leak_free: false}}
  - {name: ckd, params: {leak_free: false}}
  - {name: bank_marketing, params: {leak_free: false}}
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
judge: network  # as in the thesis
seeds: 5
