"""Run the gallery, and write its pictures and docs/gallery.md. With --check, write nothing.

A TOML file is solved and drawn. A script draws its own picture, and leaves a solution `s` and, if
the truth is known, its `error`. The first line of each is its title.
"""

import runpy
import sys
import time
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt

import minipinn as mp

HERE = Path(__file__).parent
COLUMNS = 3
TRUSTED, ROUNDING = 30, 1e-12  # an error may be this many times its estimate, or at rounding
OPENING = """# Gallery

Each title opens the problem's file. Run a TOML file with `minipinn solve FILE`, and a script with
`python -i FILE`. Errors are relative, against an exact or an independent solution; where there is
none, the figure is `solve`'s own estimate. Times are CPU seconds on one core of a 2 GHz Xeon,
picture included. `python docs/gallery/build.py` writes this page.
"""


def run(path: Path) -> dict[str, Any]:
    if path.suffix == ".py":
        return runpy.run_path(str(path))
    s = mp.solve(mp.Problem.from_toml(path), progress=False)
    s.plot()
    return {"s": s} | ({} if s.problem.exact is None else {"error": s.error()})


def cell(path: Path, check: bool) -> str:
    began, found = time.process_time(), run(path)
    seconds, s = time.process_time() - began, found["s"]
    figure = f"error {found['error']:.0e}" if "error" in found else f"estimate {s.estimate:.0e}"
    print(f"{path.name}: {figure}, {seconds:.1f} s, {s.status}", flush=True)
    if not s.converged or found.get("error", 0) > max(TRUSTED * s.estimate, ROUNDING):
        sys.exit(f"{path.name} fails: {s.message}")
    if not check:
        plt.gcf().set_size_inches(5, 4)
        plt.savefig(path.with_suffix(".png"), dpi=64)
    plt.close("all")
    title = path.read_text(encoding="utf-8").splitlines()[0].removeprefix("# ")
    link, picture = f"[{title}](gallery/{path.name})", f"![](gallery/{path.stem}.png)"
    return f"{link}<br>{picture}<br>{figure}, {max(seconds, 0.1):.2g} s"


def main(check: bool) -> None:
    plt.switch_backend("Agg")
    paths = sorted(path for path in HERE.glob("[0-9]*") if path.suffix in (".toml", ".py"))
    cells = [cell(path, check) for path in paths]
    rows = [[""] * COLUMNS, ["---"] * COLUMNS]
    rows += [(cells + [""] * COLUMNS)[i : i + COLUMNS] for i in range(0, len(cells), COLUMNS)]
    if not check:
        table = "".join(f"| {' | '.join(row)} |\n" for row in rows)
        (HERE.parent / "gallery.md").write_text(f"{OPENING}\n{table}", encoding="utf-8")


if __name__ == "__main__":
    main("--check" in sys.argv)
