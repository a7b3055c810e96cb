# Table 3 of the F-Act paper: one network, with the interventions that validation rows chose and with none.
# leak_free is off so that the figures compare with the paper's, whose set-ups leak: see docs/data.md.
datasets: [coil20, isolet, usps, finance, madelon, {name: mice_protein, params: {leak_free: false}}]
methods:
  - fact
  - {name: fact, label: fact_selected_only, params: {selected_only: true}}
budgets: [{budget: all, alpha: 0}]
judge: network  # the quicker one, since the table is by each method's own classifier
seeds: 3
