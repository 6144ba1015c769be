"""What the cells of one column say: levels, measurements, or settings inside a name."""
