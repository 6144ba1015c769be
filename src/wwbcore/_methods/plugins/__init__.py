"""Users' functions and regressors, adapted to the contract."""
