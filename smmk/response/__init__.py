"""The kinds of response. Each owns its encoding, its null model and its measures."""
