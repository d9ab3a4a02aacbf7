"""The policy's decisions on made-up estimates.

The inputs are extreme, or are derived from the policy's own constants, so tuning changes no test.
"""

from dataclasses import replace

import numpy as np
import pytest

from minipinn.adaptive import marking, policy
from minipinn.adaptive.actions import Estimate, Grade, Refine, Reweight, Situation, Stop
from minipinn.adaptive.evolution import next_window
from minipinn.adaptive.policy import Policy
from minipinn.solution.status import Status

POLICY = Policy(1e-8)
STEADY = Situation(shortest=np.full(2, 1e-12))
MARCHING = replace(STEADY, time=0, remaining=1.0)
LEAST, MOST = marking.limits(2, STEADY)
SMOOTH, ROUGH = marking.SMOOTH / 100, 0.9  # decays of the coefficients
NOTHING = 1e-9  # the tail of an axis, or the share of a patch, that needs no work


def estimate(error=1e-3, shares=(1,), tails=1, decay=SMOOTH, sizes=LEAST, lengths=1, **others):
    """A fit in two coordinates with a patch for each share. Tails are relative to the indicator."""
    indicators, shape = error * np.array(shares, dtype=float), (len(shares), 2)
    sizes = np.full(shape, sizes)
    fields = {
        "error": error,
        "indicators": indicators,
        "tails": indicators[:, None] * np.full(shape, tails),
        "decay": np.full(shape, decay, dtype=float),
        "cut": np.zeros(len(shares), dtype=bool),
        "sizes": sizes,
        "unknowns": sizes.prod(axis=1),
        "lengths": np.full(shape, lengths, dtype=float),
        "layers": np.ones(2),
        "roughness": indicators[:, None] * np.full(shape, tails),
        "residual": error,
    }
    return Estimate(**fields | others)


def two_patches(error=1e-3, **others):
    """Only the first needs work."""
    return estimate(error, shares=(1, NOTHING), **others)


def crawling(**others):
    """Three fits on one patch. Each makes progress, but too little for enriching to pay."""
    step = np.sqrt(POLICY.gain / marking.PAYS)
    return [estimate(1e-3 * step**k, **others) for k in range(3)]


def decide(*history, situation=STEADY):
    with np.errstate(all="ignore"):  # as in solve
        return POLICY.decide(history, situation)


# When to stop.


@pytest.mark.parametrize("situation", [STEADY, MARCHING])
@pytest.mark.parametrize("fit", [estimate, two_patches])
def test_it_stops_on_the_error_and_not_on_the_residual(fit, situation):
    assert decide(fit(1e-13, residual=0.1), situation=situation) == Stop(Status.CONVERGED)
    assert isinstance(decide(fit(1e-3, residual=1e-13), situation=situation), Refine)


def test_below_tol_it_goes_on_only_while_that_helps():
    fit = estimate(POLICY.tol / 2)
    assert isinstance(decide(estimate(), fit), Refine)
    assert decide(estimate(), fit, fit) == Stop(Status.CONVERGED)


def test_a_window_need_not_beat_the_error_already_made():
    assert isinstance(decide(estimate(1e-5), situation=MARCHING), Refine)
    assert decide(estimate(1e-5), situation=replace(MARCHING, floor=2e-5)) == Stop(Status.CONVERGED)


def test_it_stalls_when_its_patience_ends_and_progress_renews_that():
    same = [two_patches()] * POLICY.patience
    assert isinstance(decide(*same), Refine)
    assert decide(*same, two_patches()) == Stop(Status.STALLED)
    assert isinstance(decide(*same, two_patches(1e-4), two_patches(1e-4)), Refine)


def test_the_first_split_is_not_held_against_the_single_patch():
    assert POLICY.misses([estimate(1e-3)] * 3) == 2
    assert POLICY.misses([estimate(1e-3)] * 3 + [two_patches(1e-2)]) == 0


def test_it_stalls_when_nothing_can_be_split():
    assert decide(two_patches(decay=ROUGH, lengths=1e-12)) == Stop(Status.STALLED)
    whole = replace(STEADY, divisible=False)
    assert decide(*crawling(decay=ROUGH), situation=whole) == Stop(Status.STALLED)


def test_a_residual_that_stays_in_a_resolved_fit_is_a_contradiction():
    fit = estimate(0.1, tails=policy.RESOLVED / 100)
    assert decide(fit, fit) == Stop(Status.CONTRADICTORY)
    assert isinstance(decide(fit), Refine)
    assert isinstance(decide(estimate(0.1), estimate(0.1)), Refine)


def test_noise_or_a_long_window_is_no_contradiction():
    fit = estimate(0.1, tails=policy.RESOLVED / 100)
    noisy = replace(fit, misfit=0.1)
    assert not isinstance(decide(noisy, noisy), Stop)
    assert not isinstance(decide(fit, fit, situation=MARCHING), Stop)


def test_a_huge_condition_number_is_undetermined_unless_refining_cures_it():
    loose = estimate(residual=1e-12, condition=10 * POLICY.singular)
    looser = replace(loose, condition=10 * policy.CURED * loose.condition)
    assert decide(loose, loose) == Stop(Status.UNDETERMINED)
    assert isinstance(decide(loose), Refine)
    assert isinstance(decide(looser, loose), Refine)


def test_the_budget_counts_every_fit_and_the_earlier_plans():
    budget = max(POLICY.budgets)
    first, second = (two_patches(error, work=0.6 * budget) for error in (0.2, 0.02))
    assert isinstance(decide(second), Refine)
    assert decide(first, second) == Stop(Status.EXHAUSTED)
    assert decide(second, situation=replace(STEADY, spent=0.6 * budget)) == Stop(Status.EXHAUSTED)


@pytest.mark.parametrize("fit", [estimate, two_patches])
def test_the_aim_eases_with_effort_but_always_counts_as_converged(fit):
    aims = [POLICY.aim([fit(decay=ROUGH, work=work)], STEADY) for work in np.logspace(0, 15, 31)]
    assert aims == sorted(aims)
    assert aims[0] < aims[-1] < 100 * POLICY.tol


def test_it_never_aims_below_rounding():
    assert Policy(1e-30).aim([estimate()], STEADY) > np.finfo(float).eps


# One patch.


@pytest.mark.parametrize("axis", [0, 1])
def test_a_smooth_patch_is_enriched_along_the_axis_that_needs_it(axis):
    (change,) = decide(estimate(tails=np.roll([1, NOTHING], axis))).changes.values()
    assert change.axes == ()
    assert change.sizes[axis] > LEAST == change.sizes[1 - axis]


@pytest.mark.parametrize("axis", [0, 1])
def test_it_is_split_along_that_axis_once_enriching_stops_paying(axis):
    action = decide(*crawling(tails=np.roll([1, NOTHING], axis), decay=ROUGH))
    assert action.changes[0].axes == (axis,)


def test_it_stays_whole_while_the_error_falls_fast():
    (change,) = decide(estimate(1e-1), estimate(1e-4), estimate(1e-7)).changes.values()
    assert change.axes == () and (change.sizes > LEAST).all()


def test_it_is_split_when_a_larger_one_would_not_fit_in_memory():
    history = [estimate(error, unknowns=np.array([POLICY.cheap])) for error in (1e-2, 1e-5)]
    assert not decide(*history).changes[0].axes
    assert decide(*history, situation=replace(STEADY, memory=1e3)).changes[0].axes


# Several patches.


def test_only_the_worst_patches_are_marked():
    assert set(decide(estimate(shares=(NOTHING, 1, NOTHING, 0.99))).changes) == {1, 3}


def test_a_smooth_patch_is_enriched_and_a_rough_one_is_split():
    changes = decide(estimate(shares=(1, 1), decay=[[SMOOTH] * 2, [ROUGH] * 2])).changes
    assert changes[0].axes == () and (changes[0].sizes > LEAST).all()
    assert changes[1].axes == (0, 1) and (changes[1].sizes <= LEAST).all()


@pytest.mark.parametrize("axis", [0, 1])
def test_a_layer_is_split_across_and_not_along(axis):
    fit = two_patches(tails=np.roll([1, NOTHING], axis), decay=ROUGH)
    assert decide(fit).changes[0].axes == (axis,)


def test_a_smooth_patch_with_the_most_features_is_split_into_smaller_ones():
    change = decide(two_patches(sizes=MOST)).changes[0]
    assert change.axes == (0, 1) and change.depth == 1
    assert (change.sizes >= LEAST).all() and (change.sizes < MOST).all()


def test_a_singularity_is_approached_faster_when_the_aim_is_far():
    fit = two_patches(decay=ROUGH, lengths=[[1e-3] * 2, [1] * 2])
    near, far = (marking.by_patch(fit, excess, STEADY).changes[0] for excess in (2, 1e8))
    assert 1 <= near.depth < far.depth


def test_an_axis_at_its_shortest_is_left_alone():
    assert decide(two_patches(decay=ROUGH, lengths=[1e-12, 1])).changes[0].axes == (1,)


# Data, and boundary layers.


def test_data_that_pulls_the_residual_up_loses_weight_until_it_no_longer_does():
    weight = 1.0
    for _ in range(100):
        now = estimate(residual=0.01 * weight**2, misfit=0.01, data_weight=weight)
        action = decide(now, now)  # the misfit has stayed, so it is noise
        if not isinstance(action, Reweight):
            break
        assert 0 < action.data_weight < weight
        weight = action.data_weight
    assert isinstance(action, Refine) and 0.01 * weight**2 < POLICY.tol


def test_a_residual_that_the_data_cannot_explain_is_refined():
    assert isinstance(decide(estimate(0.1, misfit=0.1)), Refine)  # the features may be too few
    assert isinstance(decide(estimate(0.1, misfit=1e-6)), Refine)
    assert isinstance(decide(estimate(0.1, misfit=0.1, settled=False)), Refine)


def test_a_possible_thin_layer_is_graded_to_before_splitting_and_only_once():
    width = policy.THIN[0] / 1e4
    history = crawling(decay=ROUGH, layers=np.array([1, width]))
    action = decide(*history)
    assert isinstance(action, Grade) and list(action.widths) == [1]
    assert width <= action.widths[1] < policy.THIN[0]
    assert isinstance(decide(*history, situation=replace(STEADY, graded=True)), Refine)
    assert isinstance(decide(history[0]), Refine)  # enriching may yet do


def test_a_thin_layer_is_never_graded_to_in_time():
    fit = estimate(layers=np.full(2, policy.THIN[0] / 1e4))
    assert list(POLICY.layers(fit, STEADY).widths) == [0, 1]
    assert list(POLICY.layers(fit, MARCHING).widths) == [1]  # time has windows instead


# Time.


@pytest.mark.parametrize(
    "fit",
    [estimate(settled=False), two_patches(settled=False), estimate(1e-4, residual=1e-12)],
    ids=["no minimum", "no minimum on patches", "unstable"],
)
def test_a_failed_or_unstable_window_is_shortened_and_nothing_else(fit):
    action = decide(fit, situation=MARCHING)
    assert 0 < action.shorten < 1 and not action.changes


@pytest.mark.parametrize(("cut", "marked"), [(False, {1}), (True, {0, 1})])
def test_a_smooth_patch_with_a_large_residual_is_spared_unless_a_curve_cuts_it(cut, marked):
    roughness = np.array([[NOTHING] * 2, [1] * 2])
    now = estimate(shares=(1, 0.1), tails=NOTHING, roughness=roughness, cut=np.array([cut, False]))
    assert set(decide(now).changes) == marked


def test_roughness_in_time_shortens_the_window_and_in_space_splits_the_patch():
    in_time = decide(two_patches(tails=[1, NOTHING], decay=ROUGH), situation=MARCHING)
    assert in_time.shorten < 1 and not any(change.axes for change in in_time.changes.values())
    in_space = decide(two_patches(tails=[NOTHING, 1], decay=ROUGH), situation=MARCHING)
    assert in_space.shorten == 1 and in_space.changes[0].axes == (1,)


def test_a_shorter_window_is_tried_before_the_first_split():
    history = crawling(decay=ROUGH)
    action = decide(*history, situation=MARCHING)
    assert action.shorten < 1 and not action.changes[0].axes
    history[-1] = replace(history[-1], lengths=np.array([[action.shorten, 1]]))
    assert decide(*history, situation=MARCHING).changes[0].axes == (1,)


def test_a_window_at_its_shortest_stalls():
    fit = estimate(settled=False, lengths=[1e-12, 1])
    assert decide(fit, situation=MARCHING) == Stop(Status.STALLED)


def plan(done, met=True, late=False, situation=MARCHING):
    return next_window.planned(done, met, late, situation, POLICY)


def test_the_next_window_is_longer_the_easier_this_one_was_within_bounds():
    errors = np.logspace(-30, -2, 57)
    lengths = np.array([plan(estimate(error, lengths=[0.01, 1])).length for error in errors]) / 0.01
    assert (np.diff(lengths) <= 1e-12).all() and lengths[0] > 1 >= lengths[-1]
    assert (
        next_window.STRETCH[0] - 1e-12
        <= lengths.min()
        <= lengths.max()
        <= next_window.STRETCH[1] + 1e-12
    )
    assert 1 in lengths  # a small change is declined, so that the factors can be reused


def test_an_error_that_is_due_to_space_does_not_shorten_the_next_window():
    in_time, in_space = (two_patches(1e-6, tails=t) for t in ([1, NOTHING], [NOTHING, 1]))
    assert plan(in_time).length < 1 < plan(in_space).length


def test_the_floor_never_falls_and_rises_for_a_missed_aim_or_a_late_march():
    done = estimate(1e-6)
    assert plan(done).floor < done.error <= plan(done, met=False).floor
    assert plan(done, late=True).floor > done.error
    assert plan(done, situation=replace(MARCHING, floor=1e-3)).floor == 1e-3


def test_merging_is_bolder_when_there_is_accuracy_to_spare():
    done = two_patches(1e-6)
    assert 0 < plan(done).tail <= done.tails.max()
    assert plan(done).tail < plan(done, situation=replace(MARCHING, floor=1e-3)).tail <= 1e-3
