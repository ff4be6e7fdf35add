"""Cross-validation: folds, racing and stacking."""
