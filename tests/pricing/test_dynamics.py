import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream_devig.pricing.dynamics import (
    as_rates,
    as_strengths,
    form_of,
    minutes_played,
    model_at,
    new_flow,
    share_after,
    strengths_at,
)

FLOW = new_flow({})[0]
forms = st.tuples(st.floats(0, 2), st.floats(-1.5, 1.5), st.floats(-0.2, 0.1))
states = st.tuples(st.floats(0.01, 1), st.integers(-4, 4), st.integers(-2, 2))


@given(forms, states)
def test_the_form_can_be_read_back_from_any_state(form, state):
    strengths = as_strengths(as_rates(*strengths_at(FLOW, form, *state)))
    assert form_of(FLOW, strengths, *state) == pytest.approx(form, abs=1e-9)


@given(forms, states)
def test_the_sides_are_treated_alike(form, state):
    home, away, rho = model_at(FLOW, form, *state)
    mirrored = model_at(FLOW, (form[0], -form[1], form[2]), state[0], -state[1], -state[2])
    assert mirrored == pytest.approx((away, home, rho))


@given(forms)
def test_at_the_kickoff_the_model_is_the_form(form):
    assert model_at(FLOW, form, 1.0, 0, 0) == pytest.approx(as_rates(*form))


def test_the_goals_to_come_only_fall_and_never_run_out():
    left = [share_after(FLOW, minutes_played(minutes / 4, False)) for minutes in range(800)]
    goals = [sum(model_at(FLOW, (1, 0, 0), share, 0, 0)[:2]) for share in left]
    assert (left[0], np.diff(goals).max() <= 0, goals[-1] > 0) == (1, True, True)
