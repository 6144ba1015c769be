"""Who may be compared with whom, the controls that join them, and where each stands."""
