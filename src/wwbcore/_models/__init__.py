"""The built-in models. Each gives a ``Fit``, and is a design too."""
