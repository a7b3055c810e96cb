# Relative paths start from '/tmp/example'.
datasets:
- target: diagnosis
  known:
  - age
  groups:
    lipids:
    - ldl
    - hdl
  costs:
    lipids: 12.5
    troponin: 20.0
    biopsy: 15.0
  default_cost: 3.0
  discounts:
    blood:
      lipids: 10.5
      troponin: 18.0
  label: table
  params: {}
  path: table.csv
- target: y
  split_by: patient
  horizon: 2.0
  positive: ill
  error_costs:
    false_negative: 3.0
    false_positive: 1.0
  report_by:
  - site
  label: patients
  params: {}
  path: patients.csv
methods:
- label: aaco
  params:
    neighbours: 20
    search: subsets
    subsets: 64
  name: aaco
- label: aaco_dr
  params:
    max_weight: 20.0
    min_probability: 0.001
    neighbours: 20
    search: subsets
    subsets: 64
  name: aaco_dr
- label: aaco_mask_aware
  params:
    neighbours: 20
    search: subsets
    subsets: 64
  name: aaco_mask_aware
- label: aaco_nn
  params:
    episodes: 4096
    hidden:
    - 8
    learning_rate: 0.003
    neighbours: 20
    search: subsets
    steps: 60
    subsets: 64
  name: aaco_nn
- label: aaco_zero_fill
  params:
    neighbours: 20
    search: subsets
    subsets: 64
  name: aaco_zero_fill
- label: cae
  params:
    dropout: 0.2
    imputer: mean
    layers: 1
    learning_rate: 0.003
    neurons_ratio:
    selector_rate: 0.3
    steps: 60
    weight_decay: 0.1
    width: 8
  name: cae
- label: dime
  params:
    actions_per_state: 6
    batch_size: 192
    exploration: 0.2
    hidden:
    - 8
    learning_rate: 0.005
    noise: 0.2
    predictor_rate: 0.03
    steps: 60
    weight_decay: 0.3
  name: dime
- label: dime_ipw
  params:
    actions_per_state: 6
    batch_size: 192
    exploration: 0.2
    hidden:
    - 8
    learning_rate: 0.005
    max_weight: 10.0
    min_probability: 0.001
    noise: 0.2
    predictor_rate: 0.03
    steps: 60
    weight_decay: 0.3
  name: dime_ipw
- label: eddi
  params:
    classifier: shared
    samples: 32
    steps: 60
  name: eddi
- label: fact
  params:
    alpha_pre: 1.0
    alpha_r: 1.0
    alpha_s: 1.0
    dropout: 0.2
    hard_mask_rate: 0.05
    layers: 2
    learning_rate: 0.003
    omega:
    selected_only: false
    soft_mask_rate:
    steps: 60
    temperature: 1.0
    weight_decay: 0.1
    width: 8
  name: fact
- label: gdfs
  params:
    batch_size: 256
    exploration: 0.1
    first_temperature:
    hidden:
    - 8
    last_temperature:
    learning_rate:
    noise: 0.2
    predictor_rate:
    steps: 60
    weight_decay:
  name: gdfs
- label: jafa
  params:
    batch_size: 512
    classifier_rate: 0.03
    discount: 1.0
    exploration: 0.1
    hidden:
    - 8
    learning_rate: 0.003
    noise: 0.2
    pretraining_steps:
    replay: 20000
    reuse: 1
    rounds: 1
    steps: 60
    target_rate: 0.02
    weight_decay: 0.1
    width: 8
  name: jafa
- label: lasso
  params:
    C: 1.0
    epochs: 50
    imputer: mean
    l1_ratio: 0.5
  name: lasso
- label: lookahead
  params:
    depth: 6
    samples: 24
    trust:
  name: lookahead
- label: mlp
  params:
    dropout: 0.2
    imputer: mean
    layers: 1
    learning_rate: 0.003
    steps: 60
    weight_decay: 0.1
    width: 8
  name: mlp
- label: odin_mb
  params:
    batch_size: 512
    clip: 0.2
    discount: 1.0
    entropy: 0.15
    generated_rows: 20000
    generated_share: 0.5
    hidden:
    - 8
    learning_rate: 0.008
    noise: 0.2
    reuse: 1
    reward: cumulative
    steps: 60
    trace_decay: 0.75
    vae_steps:
    weight_decay: 0.1
  name: odin_mb
- label: odin_mf
  params:
    batch_size: 512
    clip: 0.2
    discount: 1.0
    entropy: 0.15
    hidden:
    - 8
    learning_rate: 0.008
    noise: 0.2
    reuse: 1
    reward: cumulative
    steps: 60
    trace_decay: 0.75
    weight_decay: 0.1
  name: odin_mf
- label: ol
  params:
    batch_size: 512
    classifier_rate: 0.03
    discount: 0.7
    dropout: 0.1
    dropout_samples: 8
    exploration: 0.1
    hidden:
    - 8
    learning_rate: 0.003
    noise: 0.2
    pretraining_steps:
    replay: 20000
    reuse: 1
    steps: 60
    target_rate: 0.02
    weight_decay: 0.1
  name: ol
- label: ol_mask
  params:
    batch_size: 512
    classifier_rate: 0.03
    discount: 0.7
    dropout: 0.1
    dropout_samples: 8
    exploration: 0.1
    hidden:
    - 8
    learning_rate: 0.003
    noise: 0.2
    pretraining_steps:
    replay: 20000
    reuse: 1
    steps: 60
    target_rate: 0.02
    weight_decay: 0.1
  name: ol_mask
- label: permutation
  params:
    repeats: 2
  name: permutation
- label: random
  params: {}
  name: random
- label: random_forest
  params:
    imputer: mean
    max_depth:
    min_samples_leaf: 1
    trees: 4
  name: random_forest
- label: sefs
  params:
    beta: 0.3
    dropout: 0.2
    gate_rate: 0.05
    imputer: mean
    layers: 1
    learning_rate: 0.003
    steps: 60
    weight_decay: 0.1
    width: 8
  name: sefs
- label: supervised_cae
  params:
    classifier_rate: 0.0003
    first_temperature: 2.0
    imputer:
    last_temperature: 0.1
    learning_rate: 0.1
    noise: 0.2
    steps: 60
  name: supervised_cae
- label: xgboost
  params:
    bins: 64
    colsample_bytree: 1.0
    eta: 0.2
    imputer: mean
    max_depth: 6
    rounds: 5
  name: xgboost
- label: tuned
  params: {}
  name: lasso
  tune:
    C:
    - 0.001
    - 10
- label: per alpha
  params:
    episodes: 4096
    hidden:
    - 4
    learning_rate: 0.003
    neighbours: 20
    search: subsets
    steps: 30
    subsets: 64
  name: aaco_nn
- label: completed
  params:
    repeats: 2
  name: permutation
  completion: true
- label: LeftToRight
  params: {}
  name: plug_in.py:LeftToRight
seeds:
- 0
parts:
- budgets:
  - budget: 38.0
    train_budget: 38.0
    train_alpha:
  datasets:
  - table
  methods:
  - aaco
  - aaco_dr
  - aaco_mask_aware
  - aaco_nn
  - aaco_zero_fill
  - cae
  - dime
  - dime_ipw
  - eddi
  - fact
  - gdfs
  - jafa
  - lasso
  - lookahead
  - mlp
  - odin_mb
  - odin_mf
  - ol
  - ol_mask
  - permutation
  - random
  - random_forest
  - sefs
  - supervised_cae
  - xgboost
  - tuned
  - completed
  - LeftToRight
- budgets:
  - budget: all
    train_budget: all
    train_alpha:
  datasets:
  - table
  methods:
  - random
- target_costs:
  - 20.0
  datasets:
  - table
  methods:
  - per alpha
- alphas:
  - 0.0
  datasets:
  - patients
  methods:
  - random
  - lasso
  missingness:
    rates:
    - 0.3
    at:
    - test
keep_probabilities: true
