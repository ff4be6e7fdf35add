"""Sizes past which a request is refused before any work is done. docs/limits.md lists them."""

MAX_H = 1000
MAX_CANDIDATES = 10_000
MAX_COVARIATES = 2000
MAX_RESAMPLES = 100_000
MAX_SIDE = 10_000_000
MAX_WINDOW = 1000
MAX_COVARIANCE_SIDE = 1000
MAX_POOLING_LANDMARKS = 5000
MAX_KERNEL_BYTES = 4 * 2**30
MAX_DENSE_BYTES = 4 * 2**30
MAX_FILE_BYTES = 4 * 2**30


def check_bytes(needed: float, limit: int, what: str, way_out: str) -> None:
    if needed > limit:
        raise ValueError(
            f"{what} would need about {needed / 2**30:,.1f} GB, "
            f"over the limit of {limit / 2**30:g} GB. {way_out}"
        )
