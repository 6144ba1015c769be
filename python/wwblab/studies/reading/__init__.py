"""Read a table of results in three steps: a format, a tool's adapter, the general rules."""
