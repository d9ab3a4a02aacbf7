"""What the lessons share: the check under each exercise, and a kind stop where JAX is missing."""

import importlib.util

import numpy as np


def check(answer, right, hint, rtol=1e-6):
    """Say whether an answer is right. An answer that is still `...` is not an error.

    right: the value that it should have, to within rtol of the largest entry;
           or a function of the answer, which returns whether it is right
    hint:  what to say if it is not
    """
    parts = answer if isinstance(answer, tuple | list) else [answer]
    if any(part is ... for part in parts):
        print("Not filled in yet: replace each ... above, and run the cell again.")
        return
    try:
        passed = bool(right(answer)) if callable(right) else _close(answer, right, rtol)
    except (AttributeError, IndexError, KeyError, TypeError, ValueError) as error:
        print(f"Not yet: that is not the kind of answer asked for ({error}). {hint}")
        return
    print("Right." if passed else f"Not yet. {hint}")


def _close(answer, right, rtol):
    answer, right = np.asarray(answer), np.asarray(right)
    if answer.shape != right.shape:
        raise ValueError(f"its shape is {answer.shape}, and should be {right.shape}")
    return np.abs(answer - right).max() <= rtol * np.abs(right).max()


class LessonStopped(Exception):
    """Stops "Run all cells". Jupyter shows the message alone, with no traceback."""

    def _render_traceback_(self):
        return [str(self)]


def needs_jax():
    if importlib.util.find_spec("jax") is None:
        raise LessonStopped(
            "This lesson needs JAX, which is not installed, so it stops here. Nothing is broken.\n"
            'To get it, run  %pip install "jax>=0.7.2"  in a new cell, and restart the kernel.\n'
            "Some computers, such as Intel Macs, cannot have it. You can still read the lesson's\n"
            "saved results, and only lessons 2, 13 and 14 need it."
        )
