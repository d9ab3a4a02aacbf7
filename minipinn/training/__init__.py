"""train: from a Problem to the loop of core/, and the techniques that wrap that loop.

train.py checks the request and puts the rest together, so read it first.

before    objective.py builds the weighted loss, with preparing.py; backend.py chooses C or JAX
the loss  loss.py turns the problem's blocks into those of core/; jacobian.py serves Gauss-Newton
the loop  supervise.py runs it, and monitor.py keeps its history
after     result.py judges the network on unseen points

Each option has a file: callback.py, resample.py, marching.py for windows, rates.py for "auto", and
techniques.py for mini-batches and adaptive weights.
"""
