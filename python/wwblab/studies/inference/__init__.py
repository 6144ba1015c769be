"""From a `Schema` to `Findings`. Private: users get an `Analysis`."""
