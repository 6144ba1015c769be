"""The structured model."""
