"""Brings vignettes/ into the site. Pages link to it as ../vignettes/, where a git host finds it."""

from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

ROOT = Path(__file__).parent.parent


def on_files(files: Files, config: MkDocsConfig) -> Files:
    for path in [*ROOT.glob("vignettes/*.md"), *ROOT.glob("vignettes/figures/*")]:
        name = path.relative_to(ROOT).as_posix()
        files.append(File(name, str(ROOT), config.site_dir, config.use_directory_urls))
    return files


def on_page_markdown(markdown: str, **context: object) -> str:
    return markdown.replace("](../vignettes/", "](vignettes/").replace("](../docs/", "](../")
