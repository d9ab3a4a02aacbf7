"""Physics-informed neural networks, small enough to read.

The names below are the public interface. Everything else may change.
The examples in their docstrings assume `import minipinn as mp` and `import numpy as np`.
"""

from minipinn import catalog, deep, experiments, operators, spectral, theory
from minipinn.adaptive.eigen.eigen import eigen
from minipinn.adaptive.solve import solve
from minipinn.checks import ConvergenceWarning, ProblemError
from minipinn.files import load
from minipinn.fourier.network import FourierNet
from minipinn.fourier.starts import Gaussian, Informed
from minipinn.fourier.symbol import symbol
from minipinn.optim.base import Optimizer
from minipinn.optim.chain import Chain
from minipinn.optim.first_order import GD, Adam
from minipinn.optim.gauss_newton import GaussNewton
from minipinn.optim.quasi_newton import LBFGS, SSBFGS, SSBroyden
from minipinn.optim.soap import SOAP
from minipinn.problem.problem import Problem
from minipinn.problem.tables.table import Table
from minipinn.solution.solution import Solution
from minipinn.training.objective import Objective
from minipinn.training.train import train

__version__ = "0.1.0"

__all__ = [
    "GD",
    "LBFGS",
    "SOAP",
    "SSBFGS",
    "Adam",
    "Chain",
    "ConvergenceWarning",
    "FourierNet",
    "GaussNewton",
    "Gaussian",
    "Informed",
    "Objective",
    "Optimizer",
    "Problem",
    "ProblemError",
    "SSBroyden",
    "Solution",
    "Table",
    "catalog",
    "deep",
    "eigen",
    "experiments",
    "load",
    "operators",
    "solve",
    "spectral",
    "symbol",
    "theory",
    "train",
]
