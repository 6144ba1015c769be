"""`Findings` as text, figures and a page. Private: users call the methods of `Analysis`."""
