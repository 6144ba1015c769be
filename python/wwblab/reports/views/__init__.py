"""Results as tables, charts, transcripts and one HTML page."""
