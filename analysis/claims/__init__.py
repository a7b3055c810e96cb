"""The papers' claims, put to the results of sweeps/laptop.yaml."""
