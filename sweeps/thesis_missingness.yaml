# The thesis's Figures 5.6 to 5.10, at each data set's largest budget. Sized for a cluster.
# Masks are drawn per action. 'unit: column' blocks CUBE-NM's context as often as AFABench does.
# leak_free is off so that the figures compare with the paper's, whose set-ups leak: see docs/data.md.
datasets:
  - {name: cube, budgets: [10]}
  - {name: cube_nuc, budgets: [7]}
  - {name: cube_nm, budgets: [14]}
  - {name: cube_nm_noiseless, budgets: [14]}
  - {name: mnist, budgets: [30]}
  - {name: fashion_mnist, budgets: [30]}
  - {name: diabetes, params: {leak_free: false}, budgets: [15]}
  - {name: physionet, params: {leak_free: false}, budgets: [15]}
  - {name: miniboone, params: {leak_free: false}, budgets: [15]}
  - {name: actg175, params: {leak_free: false}, budgets: [10]}
  - {name: ckd, params: {leak_free: false}, budgets: [7]}
  - {name: bank_marketing, params: {leak_free: false}, budgets: [7]}
methods: [dime, dime_ipw, aaco_zero_fill, aaco_mask_aware, aaco_dr, ol_mask]
missingness: {mechanisms: [mcar, mar, mnar_logistic], rates: [0, 0.3, 0.5, 0.7]}
judge: network  # as in the thesis
seeds: 5
