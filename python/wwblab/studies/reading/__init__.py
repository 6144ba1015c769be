"""From a file or a DataFrame to a `Schema`. Private: users call `wwblab.studies.analyze`."""
