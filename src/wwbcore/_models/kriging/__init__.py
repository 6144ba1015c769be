"""The paper's controls: two ridges and the Hamming GP."""
