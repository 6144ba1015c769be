"""What can be run: factors, their rules, and runs as level codes or masks."""
