datasets:
- path: clinic.csv
  target: diagnosis
  positive: ill
  known: &id001
  - age
  - sex
  groups: &id002
    lipids:
    - ldl
    - hdl
  costs: &id003
    lipids: 12.5
    troponin: 20
    ecg: 5
    biopsy: 40
    pulse: 1
  discounts: &id004
    blood:
      lipids: 10.5
      troponin: 18
- path: stays.csv
  target: stay
  known: *id001
  groups: *id002
  costs: *id003
  discounts: *id004
methods:
- fixed
- panel
- cascade
- tree
- name: boosted
  params:
    steps: 40
- name: lookahead
  params:
    planner: learnt
    steps: 40
- name: sefa
  params:
    steps: 40
    width: 8
- name: brig
  params:
    steps: 40
    hidden:
    - 8
- tafa
budgets:
- 26
seeds: 1
parts:
- datasets:
  - clinic
- datasets:
  - stays
  methods:
  - boosted
  - tree
