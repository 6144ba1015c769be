"""A catalog folder: the formats of its files, and reading and saving them."""
