"""Every public name has a docstring, and the examples in them print what they say."""

import doctest
import inspect

import numpy as np
import pytest

import minipinn as mp

MAIN = "Problem solve eigen train Solution FourierNet Gaussian Informed symbol Objective Table"


def public(module):
    for name in module.__all__:
        obj = getattr(module, name)
        yield from public(obj) if inspect.ismodule(obj) else [obj]


WITH_EXAMPLES = [obj for obj in public(mp) if ">>>" in (obj.__doc__ or "")]


def test_every_name_is_described_and_the_main_ones_have_an_example():
    for obj in public(mp):
        # A dataclass with no docstring is given its signature as one.
        assert obj.__doc__ and not obj.__doc__.startswith(f"{obj.__name__}("), obj
    assert {getattr(mp, name) for name in MAIN.split()} <= set(WITH_EXAMPLES)


@pytest.mark.parametrize("obj", WITH_EXAMPLES, ids=lambda obj: obj.__name__)
def test_example(obj):
    names = {"mp": mp, "np": np}
    example = doctest.DocTestParser().get_doctest(obj.__doc__, names, obj.__name__, None, 0)
    assert not doctest.DocTestRunner().run(example).failed
