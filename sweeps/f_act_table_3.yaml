# Table 3 of the F-Act paper: one network, with the interventions that validation rows chose and with none.
datasets: [coil20, isolet, usps, finance, madelon, mice_protein]
methods:
  - fact
  - {name: fact, label: fact_selected_only, params: {selected_only: true}}
budgets: [{budget: all, alpha: 0}]
seeds: 3
