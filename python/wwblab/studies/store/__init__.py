"""The one store of a study's runs, behind `Study`, ``wwb run`` and ``wwb suggest``."""
