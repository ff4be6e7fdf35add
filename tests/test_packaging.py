"""What a clone and a release must hold."""

import re

from processes import ROOT

import smmk


def test_the_version_is_the_same_everywhere():
    for path in ("R/DESCRIPTION", "CITATION.cff"):
        found = re.findall(r"^[Vv]ersion: (.*)$", (ROOT / path).read_text(), re.MULTILINE)
        assert found == [smmk.__version__], path
