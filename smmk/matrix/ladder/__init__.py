"""The published ladder of classifiers, on the entries of one matrix."""
