"""The structured model. Arrays end in an axis of particles, over which the loops vectorise.

Kernels unpack their tuples before they loop: reading a field counts a reference each time.
"""
