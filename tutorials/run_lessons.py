"""For teachers and maintainers: run lessons, and test each exercise's answer against its check.

    python tutorials/run_lessons.py [--save] tutorials/01-why-pinns.ipynb ...

An exercise is a code cell that ends in `check(...)`. The cell after it holds the answer, as a block
of Python. The check must say "Not filled in" as the cell stands, and "Right." after the answer.
--save stores the lesson's outputs in its file, and leaves the exercises blank.
"""

import argparse
import base64
import io
import re
from pathlib import Path

import nbformat
from nbclient import NotebookClient
from PIL import Image


def shrink(output):
    """Keep a picture in 256 colours, which takes about a third of the space."""
    if png := output.get("data", {}).get("image/png"):
        picture, small = Image.open(io.BytesIO(base64.b64decode(png))), io.BytesIO()
        picture.convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=100).save(
            small, "png", optimize=True
        )
        output.data["image/png"] = base64.b64encode(small.getvalue()).decode()


def run(path, save):
    """Run one notebook, and return the number of its exercises that failed."""
    notebook = nbformat.read(path, as_version=4)
    lesson, trials = list(notebook.cells), []
    for index, cell in reversed(list(enumerate(lesson))):
        if cell.cell_type == "code" and "\ncheck(" in cell.source:
            answer = re.search(r"```python\n(.*?)```", lesson[index + 1].source, re.DOTALL)[1]
            filled = nbformat.v4.new_code_cell(answer + cell.source[cell.source.find("\ncheck(") :])
            notebook.cells.insert(index + 1, filled)
            trials.insert(0, (cell, filled))
    folder = {"metadata": {"path": path.parent}}
    options = {"timeout": 600, "record_timing": False, "coalesce_streams": True}
    NotebookClient(notebook, resources=folder, **options).execute()

    failures = 0
    for number, trial in enumerate(trials, start=1):
        before, after = ("".join(o.get("text", "") for o in cell.outputs) for cell in trial)
        passed = "Not filled in" in before and "Right." in after
        print(f"{path.name}, exercise {number}: {'passed' if passed else 'FAILED'}\n{after}")
        failures += not passed
        trial[0].outputs, trial[0].execution_count = [], None
    if save:
        notebook.cells = lesson
        for cell in lesson:
            for output in cell.get("outputs", []):
                shrink(output)
        nbformat.write(notebook, path)
    return failures


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("notebooks", nargs="+", type=Path)
    parser.add_argument("--save", action="store_true", help="store the outputs in each notebook")
    arguments = parser.parse_args()
    raise SystemExit(sum(run(path, arguments.save) for path in arguments.notebooks) > 0)
