"""The asv suite, the baselines that it compares with, and the commands behind the docs' figures."""
