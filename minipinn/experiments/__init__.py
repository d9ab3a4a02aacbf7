"""Experiments: compare labelled set-ups over seeds, and tune them."""

from minipinn.experiments.comparison import compare
from minipinn.experiments.setup import Setup
from minipinn.experiments.tuning import tune

__all__ = ["Setup", "compare", "tune"]
