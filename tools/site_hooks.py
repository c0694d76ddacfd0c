"""MkDocs hooks that bring the README, and the files that the pages link to, into the site.

The pages' links are for the repository, where the README stands above docs/. In the site they stand side by side.
"""

from pathlib import Path
from typing import Any

from mkdocs.structure.files import File, Files

ROOT = Path(__file__).resolve().parent.parent
LINKED = (
    "*.md",
    "LICENSE",
    "schemas/*",
    "examples/*.py",
    "benchmarks/*.*",
    "benchmarks/baselines/*.py",
    "benchmarks/workloads/*",
    "graphetl/live/packing.py",
    "graphetl/wire/*.proto",
    "tests/fuzz.py",
)


def on_files(files: Files, config: Any) -> Files:
    """Add the linked files."""
    for path in sorted(path for pattern in LINKED for path in ROOT.glob(pattern)):
        files.append(File.generated(config, path.relative_to(ROOT).as_posix(), abs_src_path=str(path)))
    return files


def on_page_markdown(markdown: str, page: Any, **_: Any) -> str:
    """Correct the links that cross the border of docs/."""
    if (ROOT / "docs" / page.file.src_uri).exists():
        return markdown.replace("](../", "](")
    return markdown.replace("](docs/", "](").replace("](../docs/", "](../")
