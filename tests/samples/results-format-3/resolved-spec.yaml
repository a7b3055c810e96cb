# Relative paths start from '/tmp/example'.
budgets:
- budget: 26.0
  train_budget: 26.0
  train_alpha:
datasets:
- target: diagnosis
  known:
  - age
  - sex
  groups:
    lipids:
    - ldl
    - hdl
  costs:
    lipids: 12.5
    troponin: 20.0
    ecg: 5.0
    biopsy: 40.0
    pulse: 1.0
  discounts:
    blood:
      lipids: 10.5
      troponin: 18.0
  positive: ill
  label: clinic
  params: {}
  path: clinic.csv
- target: stay
  known:
  - age
  - sex
  groups:
    lipids:
    - ldl
    - hdl
  costs:
    lipids: 12.5
    troponin: 20.0
    ecg: 5.0
    biopsy: 40.0
    pulse: 1.0
  discounts:
    blood:
      lipids: 10.5
      troponin: 18.0
  label: stays
  params: {}
  path: stays.csv
methods:
- label: fixed
  params:
    model: auto
    tests:
  name: fixed
- label: panel
  params:
    contenders: 5
  name: panel
- label: cascade
  params:
    contenders: 5
    tolerance: 0.01
  name: cascade
- label: tree
  params:
    contenders: 4
    leaves: 12
    tolerance: 0.02
  name: tree
- label: boosted
  params:
    contenders: 5
    steps: 40
  name: boosted
- label: lookahead
  params:
    depth: 6
    planner: learnt
    samples: 24
    steps: 40
    trust:
  name: lookahead
- label: sefa
  params:
    batch_size: 2048
    beta: 0.0005
    latents:
    learning_rate: 0.007
    samples: 64
    steps: 40
    training_samples: 32
    width: 8
  name: sefa
- label: brig
  params:
    actions_per_state: 8
    batch_size: 128
    depth: 8
    exploration: 0.3
    hidden:
    - 8
    learning_rate: 0.005
    steps: 40
  name: brig
- label: tafa
  params:
    candidates: 256
    neighbours:
    rounds: 8
    templates: 64
  name: tafa
- label: reference:nothing
  params:
    contenders: 5
  name: panel
- label: reference:panel
  params:
    contenders: 5
  name: panel
- label: reference:everything
  params:
    model: auto
    tests:
  name: fixed
seeds:
- 0
parts:
- datasets:
  - clinic
- datasets:
  - stays
  methods:
  - boosted
  - tree
