# Lookahead against the myopic methods on real tables, at each table's default budgets.
datasets: [ckd, breast_cancer, actg175, physionet]
methods: [lookahead, dime, gdfs, eddi]
seeds: 5
