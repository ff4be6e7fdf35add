"""From held-out scores to probabilities: the link, the ladder and the classes."""
