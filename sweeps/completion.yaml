# Three methods trained on incomplete CUBE-NM rows, with and without completion, and scored on whole rows.
datasets: [cube_nm_noiseless, cube_nm]
methods:
  - aaco
  - {name: aaco, completion: true}
  - ol_mask
  - {name: ol_mask, completion: true}
  - dime
  - {name: dime, completion: true}
budgets: [7]
missingness: {mechanisms: [mcar], rates: [0.5, 0.7]}
seeds: 3
