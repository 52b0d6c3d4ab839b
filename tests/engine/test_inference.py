"""A score that nobody reports is read from the odds, when only one fits them."""

import pytest

import stream_devig as sd
from stream_devig.pricing.dynamics import (
    as_strengths,
    minutes_played,
    model_at,
    new_flow,
    share_after,
)
from tests.engine.builders import MODEL, START, Story, book

FLOW = new_flow({})[0]
RESULT = [("1x2", None)]


def odds(second, score, ladder=True, men_down=0):
    """A book that follows the engine's own idea of a match."""
    left = share_after(FLOW, minutes_played(second / 60, False))
    model = model_at(FLOW, as_strengths(MODEL), left, score[0] - score[1], men_down)
    totals = [("total", sum(score) + line) for line in (0.5, 1.5, 2.5)]
    return book(model, RESULT + totals * ladder, score=score)


def followed(until, goals, ladder=True, step=5):
    """`goals` has the score from each second on. Returns the story and each tick's snapshot."""
    story, score, seen = Story(), (0, 0), {}
    story.send(-60, "a", book(), kickoff=START)
    for second in range(step, until + 1, step):
        score = goals.get(second, score)
        story.send(second, "a", odds(second, score, ladder), replace=True)
        seen[second] = score, story.snapshot
    return story, seen


@pytest.mark.parametrize("ladder", [True, False])
def test_a_match_followed_from_the_kickoff_has_the_right_score_or_none(ladder):
    story, seen = followed(2400, {600: (0, 1), 1200: (1, 1), 1800: (2, 1)}, ladder)
    modelled = [(score, snapshot) for score, snapshot in seen.values() if snapshot.model]
    assert len(modelled) > 0.9 * len(seen)
    assert all((s.score, s.score_source) == (score, "inferred") for score, s in modelled)
    assert story.alerts == []


def test_a_red_card_that_nobody_reports_is_not_taken_for_a_goal():
    story, _ = followed(1200, {})
    for second in range(1205, 1300, 5):
        story.send(second, "a", odds(second, (0, 0), men_down=1), replace=True)
        assert story.snapshot.score in (None, (0, 0))
    assert story.snapshot.score == (0, 0)


def test_joining_late_a_1x2_alone_cannot_say_how_many_goals_there_are():
    story = Story()
    story.send(4800, "a", odds(4800, (1, 1), ladder=False), kickoff=START)
    snapshot = story.snapshot
    assert (snapshot.status, snapshot.score, snapshot.score_source) == ("unmodelled", None, None)


@pytest.mark.parametrize("score", [(0, 0), (1, 1), (2, 1), (0, 2)])
def test_joining_late_the_lowest_correct_score_and_the_totals_say(score):
    story = Story()
    scores = {f"{score[0] + h}-{score[1] + a}": 1 for h in range(3) for a in range(3)}
    left = share_after(FLOW, minutes_played(80, False))
    model = model_at(FLOW, as_strengths(MODEL), left, score[0] - score[1], 0)
    story.send(4800, "a", odds(4800, score) + [correct_scores(model, score, scores)], kickoff=START)
    assert (story.snapshot.score, story.snapshot.score_source) == (score, "inferred")


def correct_scores(model, score, names):
    fair = sd.DixonColes(*model).price("correct_score", selections=[*names, "other"], score=score)
    return {"market": "correct_score", "odds": {k: v / 1.1 for k, v in fair.odds.items()}}


def test_a_reported_score_always_wins():
    story, _ = followed(900, {600: (1, 0)})
    assert story.snapshot.score == (1, 0)
    story.send(901, score=[2, 1])
    for second in range(905, 1000, 5):
        story.send(second, "a", odds(second, (1, 0)), replace=True)
        assert (story.snapshot.score, story.snapshot.score_source) == ((2, 1), "reported")


def test_a_report_of_the_inferred_score_keeps_the_price():
    story, _ = followed(900, {600: (1, 0)})
    story.send(901, score=[1, 0])
    assert (story.snapshot.status, story.snapshot.score_source) == ("priced", "reported")


def test_odds_that_have_frozen_no_longer_vouch_for_the_score():
    story, _ = followed(600, {})
    scores = []
    for second in range(630, 1200, 30):
        story.send(second, "a", odds(600, (0, 0)), replace=True)
        scores.append(story.snapshot.score)
    assert (scores[0], set(scores[8:])) == ((0, 0), {None})
