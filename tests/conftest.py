"""Settings for every test: no windows, and property tests that try the same cases each run."""

import importlib.util
import os
from collections.abc import Iterator

import hypothesis
import matplotlib
import pytest

matplotlib.use("Agg")
hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")
# The networks in tests are tiny, so JAX would spend longer optimising its code than running it.
os.environ.setdefault("XLA_FLAGS", "--xla_backend_optimization_level=0")


def pytest_xdist_auto_num_workers(config: pytest.Config) -> int:
    """The whole suite runs on two workers. Tests chosen by path run in this process, unless -n."""
    return 0 if config.option.file_or_dir else 2


def pytest_configure(config: pytest.Config) -> None:
    """Workers inherit one thread each, since more would only compete for the cores."""
    if config.option.numprocesses:
        for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MINIPINN_THREADS"):
            os.environ.setdefault(name, "1")


def pytest_runtest_setup(item: pytest.Item) -> None:
    if item.get_closest_marker("jax") and not importlib.util.find_spec("jax"):
        pytest.skip("needs the extra jax")


@pytest.fixture(autouse=True)
def close_figures() -> Iterator[None]:
    yield
    import matplotlib.pyplot as plt

    plt.close("all")
