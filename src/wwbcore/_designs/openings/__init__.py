"""First batches: orthogonal arrays where they exist, and D-optimal designs elsewhere."""
