"""The same work as wwbcore's, as a careful user of NumPy or scikit-learn would write it.

The tests hold each of these to wwbcore's answers, so a ratio compares like with like.
"""
