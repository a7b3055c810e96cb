# CUBE-NM, whose context says nothing of the class but tells which block to read; trained on whole and incomplete rows.
datasets:
  - {name: cube_nm, budgets: [7]}
  - {name: cube_nm_noiseless, budgets: [4, 7]}
methods: [lookahead]
missingness: {mechanisms: [mcar], rates: [0, 0.5, 0.7]}
seeds: 5
