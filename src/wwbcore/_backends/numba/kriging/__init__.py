"""The ridges and the Hamming GP."""
