"""A matrix in any of its forms, and the covariates of its rows and columns, checked."""
