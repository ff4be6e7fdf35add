"""What a clone and a release must hold."""

import re
import runpy

from processes import ROOT, needs, run

import smmk


def test_the_version_is_the_same_everywhere():
    for path in ("R/DESCRIPTION", "CITATION.cff"):
        found = re.findall(r"^[Vv]ersion: (.*)$", (ROOT / path).read_text(), re.MULTILINE)
        assert found == [smmk.__version__], path


def test_git_tracks_no_symlink():
    """A Windows clone gets a text file in its place."""
    needs((ROOT / ".git").exists(), "a git checkout")
    tracked = run("git", "ls-files", "--stage", cwd=ROOT).splitlines()
    assert not [line for line in tracked if line.startswith("120000")]


def test_links_work_on_a_git_host():
    pages = [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("vignettes/*.md")]
    broken = [
        (page.name, target)
        for page in pages
        for target in re.findall(r"\]\(([\w./-]+\.\w+)[#)]", page.read_text())
        if not (page.parent / target).exists()
    ]
    assert not broken


def test_the_api_reference_is_current():
    script = runpy.run_path(str(ROOT / "docs/write_api.py"))
    assert script["page"]() == script["PAGE"].read_text("utf-8"), "run `make api`"
