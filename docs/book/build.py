"""Build the book into docs/_build/html. Any warning, such as a broken link, fails the build.

It needs the extra `book`. It builds afresh each time, since every page holds the sidebar.
"""

import shutil
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT, BUILT = HERE.parents[1], HERE.parent / "_build"

if __name__ == "__main__":
    try:
        import myst_nb  # noqa: F401
        from sphinx.cmd.build import main
    except ImportError:
        sys.exit('The book needs its tools. In the clone, run: pip install -e ".[book]"')
    shutil.rmtree(BUILT, ignore_errors=True)
    folders = ["-c", HERE, "-d", BUILT / "doctrees", ROOT, BUILT / "html"]
    if failed := main(["--fail-on-warning", "--quiet", *map(str, folders)]):
        sys.exit(failed)
    print(f"Open {(BUILT / 'html' / 'index.html').as_uri()}")
