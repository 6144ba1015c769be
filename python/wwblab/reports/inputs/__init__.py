"""From sweep folders, agents' records and the release's results to attempts and entrants."""
