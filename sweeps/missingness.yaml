# The thesis's mitigations, trained on incomplete rows and scored on complete ones.
datasets: [cube_nm_noiseless]
methods: [dime, dime_ipw, aaco_zero_fill, aaco_mask_aware, aaco_dr, ol_mask]
budgets: [7]
missingness: {mechanisms: [mcar], rates: [0, 0.5], unit: [action, column]}
seeds: 3
