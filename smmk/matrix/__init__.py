"""One matrix: its reader, its two kinds of fit, and their validation."""
