"""The papers' experiments, for `minipinn reproduce`. ../recipes.py says how one is written."""

from minipinn.checks import suggestion
from minipinn.experiments.papers import a_basic, a_deep, b_best, b_figures, b_operators, b_pinns
from minipinn.experiments.recipes import Recipe

# Every recipe of these modules: the function a_figure_2 is "a-figure-2".
RECIPES = {
    name.replace("_", "-"): value
    for module in (a_basic, a_deep, b_pinns, b_best, b_figures, b_operators)
    for name, value in vars(module).items()
    if isinstance(value, Recipe)
}


def get(name: str) -> Recipe:
    if name.lower() not in RECIPES:
        raise ValueError(f"There is no recipe {name!r}. {suggestion(name, RECIPES)}")
    return RECIPES[name.lower()]
