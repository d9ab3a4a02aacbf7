"""Paper B's neural operators. They need the extra `jax`, and `steps` counts epochs.

The data are stand-ins, so both sizes are ours, and the published errors serve only for their order.
"""

from collections.abc import Iterator
from functools import partial

from minipinn.experiments import figures
from minipinn.experiments.benchmarks import DataSet
from minipinn.experiments.recipes import Row, Size, fraction, recipe
from minipinn.experiments.setup import Fit
from minipinn.operators import CNO, FNO, DeepOKAN, DeepONet
from minipinn.operators.layers import Architecture
from minipinn.optim.first_order import Adam
from minipinn.optim.soap import SOAP

QUICK = Size(seeds=3, steps=30, samples=320, length=256, every=40)
PAPER = Size(seeds=3, steps=200, samples=1000, length=1024, every=1000)
operator_recipe = partial(recipe, quick=QUICK, paper=PAPER, benchmark=DataSet)

Errors = tuple[float, float] | None  # the paper's, of the field and of the spectrum


def fit(model: Architecture, size: Size, rule: type[Adam] = SOAP, loss: str = "l2") -> Fit:
    return Fit(model, rule(3e-3, decay=0.9, every=size.every), size.steps, loss)


def both_losses(label: str, setup: Fit, l2: Errors, bsp: Errors) -> Iterator[Row]:
    """A row for the plain loss, and one with the binned spectral term."""
    for name, loss, errors in ((label, "l2", l2), (f"{label}, BSP", "bsp", bsp)):
        published = {"field": errors[0], "spectrum": errors[1]} if errors else None
        yield Row(name, setup._replace(loss=loss), published=published)


def branch_trunk(causal: bool) -> dict[str, Architecture]:
    return {
        "DeepONet (SIREN)": DeepONet(causal=causal),
        "DeepONet (tanh)": DeepONet(activation="tanh", causal=causal),
        "DeepOKAN": DeepOKAN(causal=causal),
    }


def building_models(size: Size) -> dict[str, Architecture]:
    return branch_trunk(causal=True) | {"FNO": FNO(modes=size.length // 5), "CNO": CNO()}


@operator_recipe(
    ["turbulence"],
    quick=QUICK.replace(seeds=1),  # its fits are the dearest
    figure=figures.predictions("DeepONet", "DeepONet, BSP", "FNO", "FNO, BSP", "CNO", "CNO, BSP"),
)
def b_table_5(problem: str, size: Size) -> Iterator[Row]:
    """The spectral loss, on the super-resolution of turbulence"""
    shorter = size.replace(steps=fraction(2 * size.steps, 3))
    for label, setup, l2, bsp in [
        ("DeepONet", fit(DeepONet(), size), (0.0529, 0.1566), (0.0535, 0.1675)),
        ("DeepOKAN", fit(DeepOKAN(), size), (0.0538, 0.1289), (0.0547, 0.0416)),
        ("FNO", fit(FNO(periodic=True), size), (0.0517, 0.0865), (0.0556, 0.0256)),
        ("CNO", fit(CNO(periodic=True), shorter), (0.0512, 0.1172), (0.0543, 0.0211)),
    ]:
        yield from both_losses(label, setup, l2, bsp)


@operator_recipe(["turbulence"], quick=b_table_5.quick, figure=figures.predictions())
def b_figure_d2(problem: str, size: Size) -> Iterator[Row]:
    """Adam and SOAP, on the super-resolution of turbulence"""
    for row in b_table_5.rows(problem, size):
        if row.label in ("DeepONet", "CNO"):
            adam = fit(row.setup.model, size.replace(steps=row.setup.epochs), Adam)
            yield Row(f"{row.label}, Adam", adam)
            yield Row(f"{row.label}, SOAP", row.setup)


@operator_recipe(["building"], figure=figures.predictions())
def b_table_6(problem: str, size: Size) -> Iterator[Row]:
    """Four operators predict a building's response, with SOAP"""
    for label, l2, bsp in [
        ("DeepONet (SIREN)", (0.0008, 0.1257), (0.0009, 0.1366)),
        ("DeepONet (tanh)", None, (0.0006, 0.1103)),
        ("DeepOKAN", (0.0022, 0.1230), (0.0044, 0.1750)),
        ("FNO", (0.0038, 0.1485), (0.0041, 0.0819)),
        ("CNO", (0.0133, 0.1323), (0.0145, 0.0758)),
    ]:
        yield from both_losses(label, fit(building_models(size)[label], size), l2, bsp)


@operator_recipe(["building"], quick=QUICK.replace(seeds=1), figure=figures.predictions())
def b_figure_d3(problem: str, size: Size) -> Iterator[Row]:
    """Adam and SOAP, on the building's response"""
    for label in ("DeepONet (SIREN)", "DeepOKAN"):
        for rule in (Adam, SOAP):
            yield Row(f"{label}, {rule.__name__}", fit(building_models(size)[label], size, rule))


@operator_recipe(
    ["building"], figure=figures.predictions("DeepONet (SIREN)", "DeepOKAN", "FNO", "CNO")
)
def b_table_e2(problem: str, size: Size) -> Iterator[Row]:
    """The same with Adam

    The paper's columns for SOAP are b-table-6.
    """
    for label, l2, bsp in [
        ("DeepONet (SIREN)", (0.0015, 0.0974), (0.0013, 0.1026)),
        ("DeepONet (tanh)", None, (0.0013, 0.1090)),
        ("DeepOKAN", None, None),
        ("FNO", (0.0037, 0.1463), (0.0042, 0.0983)),
        ("CNO", (0.0126, 0.1183), (0.0197, 0.0774)),
    ]:
        yield from both_losses(label, fit(building_models(size)[label], size, Adam), l2, bsp)


@operator_recipe(["building"], figure=figures.predictions("DeepONet (SIREN)", "DeepOKAN"))
def b_table_e3(problem: str, size: Size) -> Iterator[Row]:
    """Branch and trunk without causal windows

    The paper's causal columns are b-table-6. All but one of these failed there.
    """
    for label, model in branch_trunk(causal=False).items():
        published = {"field": 0.0211} if label == "DeepONet (SIREN)" else None
        yield Row(label, fit(model, size), published=published)
        yield Row(f"{label}, BSP", fit(model, size, loss="bsp"))


@operator_recipe(["building"], figure=figures.cosines)
def b_table_e4(problem: str, size: Size) -> Iterator[Row]:
    """Do the field loss and the spectral loss pull the same way?"""
    models = building_models(size) | branch_trunk(causal=False)
    models |= {f"{label}, causal": model for label, model in branch_trunk(causal=True).items()}
    for label, cosine in {
        "DeepONet (SIREN), causal": -0.482,
        "DeepONet (tanh), causal": -0.181,
        "DeepOKAN, causal": 0.021,
        "DeepONet (SIREN)": 0.126,
        "DeepONet (tanh)": 0.107,
        "DeepOKAN": 0.042,
        "FNO": 0.282,
        "CNO": -0.185,
    }.items():
        yield Row(label, fit(models[label], size, loss="bsp"), published={"cosine": cosine})
