datasets:
- budgets:
  - budget: 5.0
    train_budget: 5.0
    train_alpha:
  label: cube
  params:
    train_rows: 600
    validation_rows: 200
    test_rows: 200
    noise: 0.3
  name: cube
- budgets:
  - budget: 4.0
    train_budget: 4.0
    train_alpha:
  label: cube_nuc
  params:
    train_rows: 600
    validation_rows: 200
    test_rows: 200
    noise: 0.3
  name: cube_nuc
- budgets:
  - budget: 7.0
    train_budget: 7.0
    train_alpha:
  label: cube_nm
  params:
    train_rows: 600
    validation_rows: 200
    test_rows: 200
    noise: 0.3
    contexts: 5
  name: cube_nm
- budgets:
  - budget: 7.0
    train_budget: 7.0
    train_alpha:
  label: cube_nm_noiseless
  params:
    train_rows: 600
    validation_rows: 200
    test_rows: 200
    noise: 0.0
    contexts: 5
  name: cube_nm_noiseless
- budgets:
  - budget: 5.0
    train_budget: 5.0
    train_alpha:
  label: digits
  params: {}
  name: digits
- budgets:
  - budget: 4.0
    train_budget: 4.0
    train_alpha:
  label: physionet
  params:
    leak_free: true
  name: physionet
- label: mice_protein
  params:
    leak_free: false
  name: mice_protein
- label: madelon
  params: {}
  name: madelon
- label: isolet
  params: {}
  name: isolet
methods:
- label: random
  params: {}
  name: random
- label: permutation
  params:
    repeats: 2
  name: permutation
- label: supervised_cae
  params:
    classifier_rate: 0.0003
    first_temperature: 2.0
    imputer:
    last_temperature: 0.1
    learning_rate: 0.1
    noise: 0.2
    steps:
  name: supervised_cae
- label: eddi
  params:
    classifier: shared
    samples: 32
    steps:
  name: eddi
- label: gdfs
  params:
    batch_size:
    exploration: 0.1
    first_temperature:
    hidden:
    last_temperature:
    learning_rate:
    noise:
    predictor_rate:
    steps:
    weight_decay:
  name: gdfs
- label: dime
  params:
    actions_per_state:
    batch_size:
    exploration:
    hidden:
    - 128
    - 128
    learning_rate: 0.005
    noise:
    predictor_rate:
    steps:
    weight_decay:
  name: dime
- label: dime_ipw
  params:
    actions_per_state:
    batch_size:
    exploration:
    hidden:
    - 128
    - 128
    learning_rate: 0.005
    max_weight: 10.0
    min_probability: 0.001
    noise:
    predictor_rate:
    steps:
    weight_decay:
  name: dime_ipw
- label: aaco
  params:
    neighbours: 20
    plan_throughout: false
    search: subsets
    subsets: 64
  name: aaco
- label: aaco_nn
  params:
    episodes: 4096
    hidden:
    - 128
    - 128
    learning_rate: 0.003
    neighbours: 20
    search: subsets
    steps:
    subsets: 64
  name: aaco_nn
- label: aaco_zero_fill
  params:
    neighbours: 20
    plan_throughout: false
    search: subsets
    subsets: 64
  name: aaco_zero_fill
- label: aaco_mask_aware
  params:
    neighbours: 20
    plan_throughout: false
    search: subsets
    subsets: 64
  name: aaco_mask_aware
- label: aaco_dr
  params:
    max_weight: 20.0
    min_probability: 0.001
    neighbours: 20
    plan_throughout: false
    search: subsets
    subsets: 64
  name: aaco_dr
- label: aaco_single
  params:
    neighbours: 20
    plan_throughout: false
    search: single
    subsets: 64
  name: aaco_mask_aware
- label: jafa
  params:
    batch_size: 512
    classifier_rate: 0.03
    discount: 1.0
    exploration: 0.1
    hidden:
    - 64
    - 64
    learning_rate: 0.003
    noise: 0.2
    pretraining_steps:
    replay: 20000
    reuse: 1
    rounds: 1
    steps:
    target_rate: 0.02
    weight_decay: 0.1
    width: 32
  name: jafa
- label: ol
  params:
    batch_size: 512
    classifier_rate: 0.03
    discount: 0.7
    dropout: 0.1
    dropout_samples: 8
    exploration: 0.1
    hidden:
    - 64
    - 64
    learning_rate: 0.003
    noise: 0.2
    pretraining_steps:
    replay: 20000
    reuse: 1
    steps:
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
    - 64
    - 64
    learning_rate: 0.003
    noise: 0.2
    pretraining_steps:
    replay: 20000
    reuse: 1
    steps:
    target_rate: 0.02
    weight_decay: 0.1
  name: ol_mask
- label: odin_mf
  params:
    batch_size: 512
    clip: 0.2
    discount: 1.0
    entropy: 0.15
    hidden:
    - 64
    - 64
    learning_rate: 0.008
    noise: 0.2
    reuse: 1
    reward: cumulative
    steps:
    trace_decay: 0.75
    weight_decay: 0.1
  name: odin_mf
- label: odin_mb
  params:
    batch_size: 512
    clip: 0.2
    discount: 1.0
    entropy: 0.15
    generated_rows: 20000
    generated_share: 0.5
    hidden:
    - 64
    - 64
    learning_rate: 0.008
    noise: 0.2
    reuse: 1
    reward: cumulative
    steps:
    trace_decay: 0.75
    vae_steps:
    weight_decay: 0.1
  name: odin_mb
- label: lookahead
  params:
    depth: 6
    planner: auto
    samples: 24
    steps:
    trust:
  name: lookahead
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
    steps:
    temperature: 1.0
    weight_decay: 0.1
    width: 128
  name: fact
- label: fact_selected_only
  params:
    alpha_pre: 1.0
    alpha_r: 1.0
    alpha_s: 1.0
    dropout: 0.2
    hard_mask_rate: 0.05
    layers: 2
    learning_rate: 0.003
    omega:
    selected_only: true
    soft_mask_rate:
    steps:
    temperature: 1.0
    weight_decay: 0.1
    width: 128
  name: fact
- label: lasso
  params:
    C: 1.0
    epochs: 50
    imputer: mean
    l1_ratio: 0.5
  name: lasso
- label: random_forest
  params:
    imputer: mean
    max_depth:
    min_samples_leaf: 1
    trees: 100
  name: random_forest
- label: xgboost
  params:
    bins: 64
    colsample_bytree: 1.0
    eta: 0.2
    imputer: mean
    max_depth: 6
    rounds: 100
  name: xgboost
- label: sefs
  params:
    beta: 0.3
    dropout: 0.2
    gate_rate: 0.05
    imputer: mean
    layers: 1
    learning_rate: 0.003
    steps:
    weight_decay: 0.1
    width: 128
  name: sefs
- label: cae
  params:
    class_weight: 0.0
    dropout: 0.2
    imputer: mean
    layers: 1
    learning_rate: 0.003
    neurons_ratio:
    selector_rate: 0.3
    steps:
    weight_decay: 0.1
    width: 128
  name: cae
- label: mlp
  params:
    dropout: 0.2
    imputer: mean
    layers: 1
    learning_rate: 0.003
    steps:
    weight_decay: 0.1
    width: 128
  name: mlp
- label: lasso_ice
  params:
    C: 1.0
    epochs: 50
    imputer: ice
    l1_ratio: 0.5
  name: lasso
- label: random_forest_ice
  params:
    imputer: ice
    max_depth:
    min_samples_leaf: 1
    trees: 100
  name: random_forest
- label: xgboost_ice
  params:
    bins: 64
    colsample_bytree: 1.0
    eta: 0.2
    imputer: ice
    max_depth: 6
    rounds: 100
  name: xgboost
- label: mlp_ice
  params:
    dropout: 0.2
    imputer: ice
    layers: 1
    learning_rate: 0.003
    steps:
    weight_decay: 0.1
    width: 128
  name: mlp
- label: lasso_missforest
  params:
    C: 1.0
    epochs: 50
    imputer: missforest
    l1_ratio: 0.5
  name: lasso
- label: random_forest_missforest
  params:
    imputer: missforest
    max_depth:
    min_samples_leaf: 1
    trees: 100
  name: random_forest
- label: xgboost_missforest
  params:
    bins: 64
    colsample_bytree: 1.0
    eta: 0.2
    imputer: missforest
    max_depth: 6
    rounds: 100
  name: xgboost
seeds:
- 0
- 1
- 2
judge:
  name: network
parts:
- datasets:
  - cube
  - cube_nuc
  - cube_nm
  - cube_nm_noiseless
  - digits
  - physionet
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
  - lookahead
  - fact
- budgets:
  - budget: 3.0
    train_budget: 3.0
    train_alpha:
  - budget: 5.0
    train_budget: 5.0
    train_alpha:
  - budget: 10.0
    train_budget: 10.0
    train_alpha:
  datasets:
  - cube
  - digits
  methods:
  - random
  - permutation
  - eddi
  - gdfs
  - dime
  - aaco
  - lookahead
  - fact
- budgets:
  - budget: 2.0
    train_budget: 2.0
    train_alpha:
  - budget: 4.0
    train_budget: 4.0
    train_alpha:
  - budget: 7.0
    train_budget: 7.0
    train_alpha:
  datasets:
  - cube_nuc
  - physionet
  methods:
  - random
  - permutation
  - eddi
  - gdfs
  - dime
  - aaco
  - lookahead
  - fact
- budgets:
  - budget: 3.0
    train_budget: 3.0
    train_alpha:
  - budget: 7.0
    train_budget: 7.0
    train_alpha:
  - budget: 14.0
    train_budget: 14.0
    train_alpha:
  datasets:
  - cube_nm
  - cube_nm_noiseless
  methods:
  - random
  - permutation
  - eddi
  - gdfs
  - dime
  - aaco
  - lookahead
  - fact
- alphas:
  - default
  datasets:
  - cube
  - digits
  methods:
  - random
  - eddi
  - gdfs
  - dime
  - aaco
- alphas:
  - default
  datasets:
  - cube
  methods:
  - odin_mf
- budgets:
  - budget: 14.0
    train_budget: 14.0
    train_alpha:
  datasets:
  - cube_nm
  - cube_nm_noiseless
  methods:
  - dime
  - dime_ipw
  - aaco_zero_fill
  - aaco_mask_aware
  - aaco_dr
  - ol_mask
  missingness:
    mechanisms:
    - mcar
    rates:
    - 0.0
    - 0.3
    - 0.7
- budgets:
  - budget: 14.0
    train_budget: 14.0
    train_alpha:
  datasets:
  - cube_nm
  - cube_nm_noiseless
  methods:
  - dime
  - dime_ipw
  - aaco_zero_fill
  - aaco_mask_aware
  - aaco_dr
  - ol_mask
  missingness:
    mechanisms:
    - mcar
    - mar
    - mnar_logistic
    rates:
    - 0.0
    - 0.7
- budgets:
  - budget: 10.0
    train_budget: 10.0
    train_alpha:
  datasets:
  - digits
  methods:
  - dime
  - dime_ipw
  - aaco_zero_fill
  - aaco_mask_aware
  - aaco_dr
  - ol_mask
  missingness:
    mechanisms:
    - mcar
    - mar
    - mnar_logistic
    rates:
    - 0.0
    - 0.7
- budgets:
  - budget: 7.0
    train_budget: 7.0
    train_alpha:
  datasets:
  - physionet
  methods:
  - dime
  - dime_ipw
  - aaco_zero_fill
  - aaco_mask_aware
  - aaco_dr
  - ol_mask
  missingness:
    mechanisms:
    - mcar
    - mar
    - mnar_logistic
    rates:
    - 0.0
    - 0.7
- datasets:
  - cube_nm
  - cube_nm_noiseless
  methods:
  - aaco_single
- budgets:
  - budget: 14.0
    train_budget: 14.0
    train_alpha:
  datasets:
  - cube_nm
  - cube_nm_noiseless
  methods:
  - dime
  - aaco_mask_aware
  - aaco_single
  - ol_mask
  missingness:
    mechanisms:
    - mcar
    rates:
    - 0.0
    - 0.7
    unit:
    - action
    - column
- budgets:
  - budget: all
    alpha: 0.0
    train_budget: all
    train_alpha: 0.0
  datasets:
  - mice_protein
  - madelon
  - isolet
  methods:
  - fact
  - fact_selected_only
- budgets:
  - budget: 5%
    train_budget: 5%
    train_alpha:
  - budget: 80%
    train_budget: 80%
    train_alpha:
  - budget: all
    train_budget: all
    train_alpha:
  datasets:
  - mice_protein
  - madelon
  - isolet
  methods:
  - fact
  - lasso
  - random_forest
  - xgboost
  - sefs
  - cae
  - mlp
  - lasso_ice
  - random_forest_ice
  - xgboost_ice
  - mlp_ice
- budgets:
  - budget: 5%
    train_budget: 5%
    train_alpha:
  - budget: 80%
    train_budget: 80%
    train_alpha:
  datasets:
  - mice_protein
  - madelon
  - isolet
  methods:
  - lasso_missforest
  - random_forest_missforest
  - xgboost_missforest
- budgets:
  - budget: all
    train_budget: all
    train_alpha:
  datasets:
  - mice_protein
  - madelon
  - isolet
  methods:
  - fact
  - lasso
  - random_forest
  - xgboost
  - mlp
  missingness:
    rates:
    - 0.2
    - 0.8
    at:
    - test
- budgets:
  - budget: 5.0
    train_budget: 5.0
    train_alpha:
  - budget: 10.0
    train_budget: 10.0
    train_alpha:
  datasets:
  - mice_protein
  - madelon
  methods:
  - fact
  - gdfs
  - dime
  - aaco
