"""Episodes: one step at a time, one fit, or a whole sweep."""
