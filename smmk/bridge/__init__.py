"""The one function that the R package calls, through reticulate or rpy2."""

import warnings
from typing import Any

from smmk.bridge.matrix_arguments import lists_labels
from smmk.bridge.messages import in_r_terms
from smmk.bridge.operations import OPERATIONS
from smmk.bridge.wire import decode, encode


def call(operation: str, arguments: Any) -> list:
    """Errors, warnings and interrupts travel as values, since rpy2 swallows exceptions."""
    from_zero = True
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        try:
            given = dict(decode(arguments))
            from_zero = not lists_labels(given.get("Y"))
            reply = {"value": OPERATIONS[operation](**given)}
            reply["warnings"] = [in_r_terms(str(warning.message)) for warning in caught]
            return encode(reply)
        except KeyboardInterrupt:
            return encode({"interrupted": True})
        except Exception as error:
            return encode({"error": in_r_terms(str(error) or type(error).__name__, from_zero)})
