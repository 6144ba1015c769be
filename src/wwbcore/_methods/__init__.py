"""Methods by name, and the adapters of functions and regressors to the contract."""
