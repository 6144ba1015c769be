"""Whole tables of two-level factors: their effects, attributions and scores."""
