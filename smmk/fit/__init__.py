"""One setting fitted to one training set: the alternating loop, designs, penalties and kernels."""
