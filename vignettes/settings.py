"""With SMMK_QUICK set, the vignettes run at small sizes, as they do in the tests."""

import os

QUICK = bool(os.environ.get("SMMK_QUICK"))
