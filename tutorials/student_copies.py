"""For teachers: write copies of the lessons that have no answers and no outputs.

    python tutorials/student_copies.py FOLDER

The folder also gets the scripts that the lessons use, so it can be handed out by itself.
"""

import argparse
import json
import re
from pathlib import Path

HERE = Path(__file__).parent
SCRIPTS = ["course.py", "one_page.py"]
ANSWER = "<details><summary>Answer"  # how the cell of an answer begins


def student_copy(lesson, files):
    """The text of a lesson's copy. A link to anything but these files becomes plain words."""

    def link(match):
        words, target = match.groups()
        return match[0] if target in files or "://" in target else words

    notebook = json.loads(lesson.read_text(encoding="utf-8"))
    cells = [cell for cell in notebook["cells"] if not "".join(cell["source"]).startswith(ANSWER)]
    for cell in cells:
        if cell["cell_type"] == "code":
            cell.update(outputs=[], execution_count=None)
        else:
            cell["source"] = re.sub(
                r"\[([^][]+)\]\(([^() ]+\.[^() ]+)\)", link, "".join(cell["source"])
            )
    return json.dumps(notebook | {"cells": cells}, indent=1, ensure_ascii=False) + "\n"


def write_copies(folder):
    """Write every lesson and script, and return their names. Nothing is ever overwritten."""
    lessons = sorted(HERE.glob("[0-9]*.ipynb"))
    files = [lesson.name for lesson in lessons] + SCRIPTS
    for name in files:
        if (folder / name).exists():
            raise FileExistsError(f"{folder / name} exists, and may hold work. Name a new folder.")
    folder.mkdir(parents=True, exist_ok=True)
    for lesson in lessons:
        (folder / lesson.name).write_text(student_copy(lesson, files), encoding="utf-8")
    for name in SCRIPTS:
        (folder / name).write_bytes((HERE / name).read_bytes())
    return files


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help="where to write them")
    folder = parser.parse_args().folder
    try:
        print(f"Wrote {len(write_copies(folder))} files to {folder}")
    except OSError as error:
        parser.error(str(error))
