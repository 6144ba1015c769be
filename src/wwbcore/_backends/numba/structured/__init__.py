"""The structured model. Arrays end in an axis of particles, over which the loops vectorise."""
