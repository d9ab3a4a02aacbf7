"""Build the book into docs/_build/html. Any warning, such as a broken link, fails the build.

It needs the extra `book`. It builds afresh each time, since every page holds the sidebar.
An argument names a folder to use in place of docs/_build.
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
    built = Path(sys.argv[1]).resolve() if sys.argv[1:] else BUILT
    if built == BUILT:  # another folder may hold files that are not ours
        shutil.rmtree(built, ignore_errors=True)
    folders = ["-c", HERE, "-d", built / "doctrees", ROOT, built / "html"]
    if failed := main(["--fail-on-warning", "--fresh-env", "--quiet", *map(str, folders)]):
        sys.exit(failed)
    print(f"Open {(built / 'html' / 'index.html').as_uri()}")
