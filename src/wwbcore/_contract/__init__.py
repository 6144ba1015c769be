"""What a design and an estimator are given, and what they return."""
