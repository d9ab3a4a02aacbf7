"""minipinn: physics-informed neural networks, small enough to read.

The names below are the public interface. Everything else may change.
"""

from minipinn import experiments, spectral, theory
from minipinn.checks import ConvergenceWarning, ProblemError
from minipinn.fourier.network import FourierNet
from minipinn.fourier.sampling import Gaussian, Informed
from minipinn.fourier.symbol import symbol
from minipinn.optim.first_order import GD, Adam
from minipinn.optim.gauss_newton import GaussNewton
from minipinn.optim.quasi_newton import LBFGS, SSBFGS, SSBroyden
from minipinn.problem import catalog
from minipinn.problem.problem import Problem
from minipinn.solvers.adaptive.solve import solve
from minipinn.solvers.solution import Solution, load
from minipinn.solvers.train import train

__version__ = "0.1.0"

__all__ = [
    "GD",
    "LBFGS",
    "SSBFGS",
    "Adam",
    "ConvergenceWarning",
    "FourierNet",
    "GaussNewton",
    "Gaussian",
    "Informed",
    "Problem",
    "ProblemError",
    "SSBroyden",
    "Solution",
    "catalog",
    "experiments",
    "load",
    "solve",
    "spectral",
    "symbol",
    "theory",
    "train",
]
