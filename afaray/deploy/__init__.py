"""A trained policy outside the sweep: its file, its advice on a case, and the scikit-learn estimator."""
