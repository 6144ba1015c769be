"""A catalog folder: its files, reading and saving them, and the progress of unfinished tasks."""
