"""A rule from experiment stays only while a case needs it. tests/data/rules.toml names them."""

import runpy
from pathlib import Path

import pytest

BENCHMARK = runpy.run_path(str(Path(__file__).parents[1] / "benchmarks" / "solve.py"))
RULES = BENCHMARK["read"]("rules")


def test_every_listed_rule_is_in_the_code_and_has_its_case():
    for *rule, case in (RULES["cheap"] | RULES["dear"]).values():
        BENCHMARK["mutated"](*rule)
        BENCHMARK["named_case"](case)


@pytest.mark.slow
@pytest.mark.parametrize("title", RULES["cheap"])
def test_taking_a_rule_out_harms_its_case(title):
    assert BENCHMARK["harm"](*RULES["cheap"][title])


@pytest.mark.slow
def test_a_change_that_changes_nothing_does_no_harm():
    assert not BENCHMARK["harm"]("marking:needy", "NEEDY", "1 * NEEDY", "schrodinger")
