"""Ways to choose runs. They work on any ``Fit``, or on none."""
