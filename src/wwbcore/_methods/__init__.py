"""Designs and estimators: the contract, the registry, and the methods that keep it."""
