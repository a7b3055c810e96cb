# The thesis's Figures 5.2 and 5.4, with the methods that it runs under soft budgets. Sized for a cluster.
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
  - eddi
  - gdfs
  - dime
  - aaco
  - aaco_nn
  - jafa
  # With the reward of the thesis's code.
  - {name: odin_mf, params: {reward: cumulative}}
  - {name: odin_mb, params: {reward: cumulative}}
alphas: default
judge: network  # as in the thesis
seeds: 5
