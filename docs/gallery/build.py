"""Write docs/gallery.md. It runs the entries that are new or named, and keeps the others' figures.

A TOML file is solved and drawn. A script draws its own picture, and leaves a solution `s` and, if
the truth is known, its `error`. If it leaves an `animation`, that is its picture. The first line
of each file is its title.
"""

import argparse
import json
import re
import runpy
import sys
import time
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt

import minipinn as mp

HERE = Path(__file__).parent
KEPT = HERE / "measured.json"  # by file: its picture, its formulas, its error and its time
TRUSTED, ROUNDING = 30, 1e-12  # an error may be this many times its estimate, or at rounding
LONGEST = 300  # characters of LaTeX. A longer formula would not fit, and is left to the file.
OPENING = """# Gallery

Each entry links to the file that states its problem. Run a TOML file with `minipinn solve FILE`,
and a script with `python -i FILE`. Errors are relative, against an exact or an independent
solution. Where there is none, the figure is `solve`'s own estimate. Times are CPU seconds on one
core of a 2 GHz Xeon. `python docs/gallery/build.py` writes this page.
"""


def run(path: Path) -> dict[str, Any]:
    if path.suffix == ".py":
        return runpy.run_path(str(path))
    s = mp.solve(mp.Problem.from_toml(path), progress=False)
    s.plot()
    return {"s": s} | ({} if s.problem.exact is None else {"error": s.error()})


def formulas(problem: mp.Problem) -> list[list[str]]:
    """The problem as a notebook shows it: rows, each a list of formulas in LaTeX."""
    aligned = re.sub(r"\$\$|\\(begin|end)\{aligned\}", "", problem._repr_latex_())
    rows = re.split(r" \\\\ (?=&|[^&]*&=)", aligned)  # but not the rows within a formula's cases
    return [re.sub(r"^&|&(?==)", "", row).split(r",\quad ") for row in rows]


def measure(path: Path, draw: bool) -> dict[str, Any]:
    """Run one entry, and end the program if its answer cannot be trusted."""
    began, found = time.process_time(), run(path)
    seconds, s = time.process_time() - began, found["s"]
    figure = f"error {found['error']:.0e}" if "error" in found else f"estimate {s.estimate:.0e}"
    print(f"{path.name}: {figure}, {seconds:.1f} s, {s.status}", flush=True)
    if not s.converged or found.get("error", 0) > max(TRUSTED * s.estimate, ROUNDING):
        sys.exit(f"{path.name} fails: {s.message}")
    picture = path.with_suffix(".gif" if "animation" in found else ".png")
    if draw and "animation" in found:
        found["animation"].save(picture, writer="pillow", dpi=48)
    elif draw:
        width, height = plt.gcf().get_size_inches()
        if width < 3 * height:  # a channel keeps its own shape
            plt.gcf().set_size_inches(5, 4)
        plt.savefig(picture, dpi=64)
    plt.close("all")
    figures = f"{figure}, {float(f'{max(seconds, 0.1):.2g}'):g} s"
    return {"picture": picture.name, "figures": figures, "formulas": formulas(s.problem)}


def section(path: Path, kept: dict[str, Any]) -> str:
    """A heading, and a table that sets the picture beside the equations."""
    title = path.read_text(encoding="utf-8").splitlines()[0].removeprefix("# ")
    shown = [[part for part in row if len(part) < LONGEST] for row in kept["formulas"]]
    rows = "<br>".join(f"${',$ $'.join(row)}$" for row in shown if row)  # a row may wrap at commas
    rows = rows.replace("|", r"\vert ")  # a bar would end the table's cell
    return (
        f"\n## {title}\n\n| [{path.name}](gallery/{path.name}) | {kept['figures']} |\n"
        f"| --- | --- |\n| ![{title}](gallery/{kept['picture']}) | {rows} |\n"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", help="entries to run again, as in 06 or l-shape")
    parser.add_argument("--all", action="store_true", help="run every entry again")
    parser.add_argument("--check", action="store_true", help="run every entry, and write nothing")
    asked = parser.parse_args()
    paths = sorted(path for path in HERE.glob("[0-9]*") if path.suffix in (".toml", ".py"))
    for name in asked.names:
        if not any(name in path.name for path in paths):
            parser.error(f"no file in {HERE} has {name!r} in its name")

    plt.switch_backend("Agg")
    kept = {} if asked.all or asked.check else json.loads(KEPT.read_text(encoding="utf-8"))
    for path in paths:
        if path.name not in kept or any(name in path.name for name in asked.names):
            kept[path.name] = measure(path, draw=not asked.check)
    if not asked.check:
        kept = {path.name: kept[path.name] for path in paths}
        KEPT.write_text(json.dumps(kept, indent=1) + "\n", encoding="utf-8")
        page = OPENING + "".join(section(path, kept[path.name]) for path in paths)
        (HERE.parent / "gallery.md").write_text(page, encoding="utf-8")


if __name__ == "__main__":
    main()
