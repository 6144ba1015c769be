"""Computing tables, from a built-in recipe or from a user's function, and checking them again."""
