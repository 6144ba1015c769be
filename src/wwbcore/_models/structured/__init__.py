"""The structured model: a Bayesian average over Gaussian processes."""
