"""Step 1: turn the bytes of a file into a table of text."""
