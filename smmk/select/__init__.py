"""The search: folds, proposals, paths and stacking."""
