"""What an agent's score is a measure of: checks of each attempt, and their summaries."""
