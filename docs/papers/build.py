"""Write docs/papers.md, and its pictures, from the files of this folder.

    python docs/papers/build.py
    python docs/papers/build.py add b-table-2 quick b-table-2.csv [b-table-2.png]

The second form first takes in a run of `minipinn reproduce`, under a short name for its size. Its
rows replace those of the same size, problem, group and set-up. If its figure is given, a small copy
stands on the page. An entry that has no such copy gets a chart of its rows.

a.csv and b.csv hold the measured values, and page.md the text around the entries. a.toml and b.toml
have an [[entry]] for each table and figure of a paper:

    item, title: as "Table 2", and what it shows
    verdict:     starts with one of VERDICTS
    recipe:      whose rows and figure to show
    figure:      another recipe, or any name: `add` keeps a figure of that name apart
    commands:    what was run, by default `minipinn reproduce RECIPE`
    size:        what was run, in words
    theirs:      what the paper shows, where it prints no numbers
    notes:       any further Markdown
    show:        the columns to print, by default ["error"]. The first is charted.
    across:      the columns whose values become the table's headings
    split:       two names for the parts of a set-up such as "Adam, tanh", to use in `across`
    where:       keeps only some rows, as in { group = ["PINN"] }
"""

import csv
import sys
import tomllib
from pathlib import Path
from typing import Any

HERE = Path(__file__).parent
VERDICTS = ("reproduced", "differs, because", "not run", "schematic")
KEYS = ("size", "problem", "group", "set-up")  # with its recipe, they name a row
WIDTH, COLOURS = 1100, 160  # of a stored picture, at most

Entry, Row = dict[str, Any], dict[str, str]


def entries(paper: str) -> list[Entry]:
    return tomllib.loads((HERE / f"{paper}.toml").read_text(encoding="utf-8"))["entry"]


def read(path: Path) -> list[Row]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        return [{name: cell for name, cell in row.items() if cell} for row in csv.DictReader(file)]


def add(recipe: str, size: str, table: str, figure: str | None = None) -> None:
    """Merge a run's table into its paper's values, and keep a small copy of its figure."""
    if not any(recipe == entry.get("recipe") for paper in "ab" for entry in entries(paper)):
        sys.exit(f"No entry has recipe = {recipe!r}. Add one to a.toml or b.toml first.")
    path = HERE / f"{recipe[0]}.csv"
    new = [{"recipe": recipe, "size": size} | row for row in read(Path(table))]
    rows = {tuple(map(row.get, ("recipe", *KEYS))): row for row in read(path) + new}.values()
    with path.open("w", encoding="utf-8", newline="") as file:
        columns = list(dict.fromkeys(name for row in rows for name in row))
        writer = csv.DictWriter(file, columns, lineterminator="\n")
        writer.writeheader()
        writer.writerows({name: rounded(cell, 4) for name, cell in row.items()} for row in rows)
    if figure:
        stem = Path(figure).stem
        is_named = any(stem == entry.get("figure") for entry in entries(recipe[0]))
        shrink(Path(figure), HERE / f"{stem if is_named else recipe}.png")


def shrink(source: Path, target: Path) -> None:
    from PIL import Image  # it comes with Matplotlib

    picture = Image.open(source).convert("RGB")
    picture.thumbnail((WIDTH, 2 * WIDTH))
    picture.quantize(COLOURS, Image.Quantize.FASTOCTREE).save(target, optimize=True)


def rounded(cell: str, digits: int) -> str:
    """A number to so many digits, with an exponent if it is small. Text stays as it is."""
    try:
        x = float(cell)
    except ValueError:
        return cell
    if 0 < abs(x) < 0.1:
        return f"{x:.{digits - 1}e}".replace("e-0", "e-")
    return f"{x:.0f}" if abs(x) >= 10 ** (digits - 1) else f"{x:#.{digits}g}"


def rows_of(entry: Entry, paper: str) -> tuple[list[Row], list[str]]:
    """An entry's rows, and the names of the columns that tell them apart."""
    rows = [row for row in read(HERE / f"{paper}.csv") if row["recipe"] == entry.get("recipe")]
    parts = entry.get("split", ["set-up"])
    for row in rows:
        row.update(zip(parts, row["set-up"].split(", ", len(parts) - 1), strict=False))
    for name, wanted in entry.get("where", {}).items():
        rows = [row for row in rows if row.get(name) in wanted]
    return rows, [key for key in (*KEYS[:-1], *parts) if len({row.get(key) for row in rows}) > 1]


def published(row: Row, measure: str) -> str | None:
    return row.get("published" if measure == "error" else f"published {measure}")


def cell(row: Row, measure: str) -> str:
    """Ours, its range over the seeds, and the paper's."""
    text = rounded(row.get(measure, ""), 2)
    if measure == "error" and row.get("best") != row.get("worst"):
        text += f" <sub>{rounded(row['best'], 2)} to {rounded(row['worst'], 2)}</sub>"
    if measure == "error" and float(row.get("diverged", 0)):
        text += f" ({float(row['diverged']):.0f} diverged)"
    if theirs := published(row, measure):
        text += f" [{rounded(theirs, 2)}]"
    return text.strip()


def table(entry: Entry, rows: list[Row], keys: list[str]) -> str:
    across, show = entry.get("across", []), entry.get("show", ["error"])
    down = [key for key in keys if key not in across]
    lines: dict[tuple[str, ...], dict[str, str]] = {}
    for row in rows:
        line = lines.setdefault(tuple(row.get(key, "") for key in down), {})
        for measure in show:
            words = [row.get(key, "") for key in across] + [measure] * (len(show) > 1 or not across)
            line[", ".join(filter(None, words))] = cell(row, measure)
    columns = list(dict.fromkeys(name for line in lines.values() for name in line if line[name]))
    body = [[*key, *(line.get(name, "") for name in columns)] for key, line in lines.items()]
    heading = down + columns
    return "\n".join(f"| {' | '.join(line)} |" for line in [heading, ["---"] * len(heading), *body])


def chart(entry: Entry, rows: list[Row], keys: list[str], path: Path) -> None:
    """A line for each row: a dot for ours, and a cross for the paper's."""
    from matplotlib.figure import Figure

    measure = entry.get("show", ["error"])[0]
    figure = Figure(figsize=(5, 0.5 + 0.2 * len(rows)))
    ax, lines = figure.subplots(), range(len(rows))
    ours = [float(row.get(measure, "nan")) for row in rows]
    ax.plot(ours, lines, "o", label="here")
    if any(theirs := [published(row, measure) for row in rows]):
        ax.plot([float(x or "nan") for x in theirs], lines, "x", label="published")
        ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, frameon=False)
    ax.set_yticks(lines, [", ".join(row[key] for key in keys if key in row) for row in rows])
    ax.set(xlabel=measure, ylim=(len(rows) - 0.5, -0.5))
    ax.set_xscale("linear" if any(x <= 0 for x in ours) else "log")
    ax.grid(alpha=0.3)
    figure.savefig(path, dpi=72, bbox_inches="tight")
    shrink(path, path)


def name(entry: Entry, paper: str) -> str:
    return f"{paper.upper()}, {entry['item']}"


def anchor(entry: Entry, paper: str) -> str:
    return name(entry, paper).lower().replace(",", "").replace(".", "").replace(" ", "-")


def kind(entry: Entry) -> str:
    for verdict in VERDICTS:
        if entry["verdict"].startswith(verdict):
            return verdict.split(",")[0]
    sys.exit(f"The verdict of {entry['item']} must start with one of {VERDICTS}.")


def section(entry: Entry, paper: str, draw: bool) -> str:
    recipe, (rows, keys) = entry.get("recipe"), rows_of(entry, paper)
    commands = entry.get("commands", [f"minipinn reproduce {recipe}"] if recipe else [])
    reason = entry["verdict"].strip().removeprefix(kind(entry))
    verdict = f"**{kind(entry).capitalize()}**{reason}"
    parts = [f"### {name(entry, paper)}", f"{entry['title']}. {verdict}"]
    facts = {"The paper": entry.get("theirs"), "Size run": entry.get("size")}
    lines = [f"- {label}: {text.strip()}" for label, text in facts.items() if text]
    parts += ["\n".join(lines + [f"- `{command}`" for command in commands])]
    picture = HERE / f"{entry.get('figure', recipe)}.png"
    if rows:
        parts += [table(entry, rows, keys)]
        if not picture.exists():
            picture = HERE / "charts" / f"{anchor(entry, paper)}.png"
            if draw:
                chart(entry, rows, keys, picture)
    if picture.exists():
        parts += [f"![{entry['title']}]({picture.relative_to(HERE.parent).as_posix()})"]
    return "\n\n".join(filter(None, [*parts, entry.get("notes", "").strip()]))


def page(draw: bool = False) -> str:
    """The text of the page. With `draw`, its charts are made afresh."""
    text = (HERE / "page.md").read_text(encoding="utf-8")
    index = ["| paper | verdict | tables and figures |", "| --- | --- | --- |"]
    for paper in "ab":
        links: dict[str, list[str]] = {verdict.split(",")[0]: [] for verdict in VERDICTS}
        for entry in entries(paper):
            links[kind(entry)].append(f"[{entry['item']}](#{anchor(entry, paper)})")
        index += [f"| {paper.upper()} | {k} | {', '.join(v)} |" for k, v in links.items() if v]
        sections = [section(entry, paper, draw) for entry in entries(paper)]
        text = text.replace(f"<!-- {paper}.toml -->", "\n\n".join(sections))
    return text.replace("<!-- index -->", "\n".join(index))


if __name__ == "__main__":
    if sys.argv[1:2] == ["add"] and len(sys.argv) in (5, 6):
        add(*sys.argv[2:])
    elif sys.argv[1:]:
        sys.exit(__doc__)
    (HERE / "charts").mkdir(exist_ok=True)
    for old in HERE.glob("charts/*.png"):
        old.unlink()
    (HERE.parent / "papers.md").write_text(page(draw=True), encoding="utf-8")
