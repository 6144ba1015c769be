"""Everything around wwbcore that touches files, data sets, models or a terminal."""
