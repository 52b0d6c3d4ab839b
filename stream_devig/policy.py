"""Every tuning value, with its unit and its reason.

Times are in milliseconds, and distances between prices in probability, unless a comment says
otherwise. A threshold or a grace is the user's setting. "Off" gives the figure of `make quality`
without a heuristic. `make ablation` repeats those runs, and names a test that each other one needs.
"""

from typing import Final

# --- The solver ---

# Steps. A warm fit takes one or two, so these only bound the work of one that fails.
STEPS_A_DESCENT: Final = 60
STEPS_A_FIT: Final = 60
STEPS_A_BOOK: Final = 400
# A fit stops at a step smaller than this, which is far below any threshold.
TOLERANCE: Final = 1e-4
BOOK_TOLERANCE: Final = 1e-3
# A fit from cold that is worse than this starts again from other points.
LIBRARY_RESTART_RMSE: Final = 0.02
# The paper's own rule for discarding a match.
PAPER_DISCARD_RMSE: Final = 0.02
# The noise from rounding odds, before the match and in play, where the steps are coarser.
ROUNDING: Final = 0.002
LIVE_NOISE: Final = 0.003
# Quotes that leave less than this share of each prior's spread need no prior.
DETERMINED_SHARE: Final = 0.33
# rho is fitted only if the quotes' noise moves it by no more than this many times itself.
RHO_MAGNIFICATION: Final = 5.0

# --- Reading an exchange ---

# Sums of inverse back odds: too wide to be a price, and tight enough to excuse a placeholder.
WIDEST_EXCHANGE_BOOK: Final = 1.25
TIGHT_EXCHANGE_BOOK: Final = 1.03
# Decimal odds. Beyond the first a side may lack a lay; within the second a back of 1.01 is real.
EXCHANGE_LONG_SHOT: Final = 20.0
EXCHANGE_CERTAINTY: Final = 1.1
# Last-traded prices weigh as if they had this margin, and are no price this far from a full book.
TRADED_MARGIN: Final = 0.05
TRADED_SLACK: Final = 0.1

# --- The match in time ---

# From `stream-devig calibrate` on 44,072 goals, 16,817 results and the odds around 700 incidents.
# Supremacy is half the log of the ratio of the two rates.
FLOW: Final = {
    # The share of a match's goals still to come at this minute, if it is still being played.
    "left_15": 0.872,
    "left_30": 0.73,
    "left_half_time": 0.559,
    "left_60": 0.396,
    "left_75": 0.237,
    "left_85": 0.127,
    "left_90": 0.071,
    "left_95": 0.03,
    "left_100": 0.02,
    # The supremacy that a side gains by trailing by one goal, and by more.
    "chase": 0.059,
    "chase_two": 0.096,
    # The log of what a trailing favourite's own supremacy is multiplied by.
    "favourite_chase": 0.122,
    # Added to rho while a side leads, and by the end of a level match. Close margins attract.
    "one_goal_rho": 0.156,
    "level_rho": 0.078,
    # Added to the log total by the end. A match is longer than its usual goals suggest.
    "late_rush": 0.13,
    # For each man down: the supremacy lost, and what is added to the log total.
    "red_card": 0.521,
    "red_card_total": 0.076,
}
# Minutes: from the first half's 45th to the restart, its usual stoppage, and its longest.
INTERVAL: Final = 20.0
FIRST_STOPPAGE: Final = 3.0
LONGEST_STOPPAGE: Final = 12
# With no clock at all, this share of the goals is taken to be left.
UNTIMED_SHARE: Final = 0.5
# A match that was priced this lately before it went live at 0-0 has just kicked off.
KICKOFF_SEEN: Final = 900_000
# Older quotes are carried forward in steps of this long, and no further than this.
CARRY_STEP: Final = 3000
LONGEST_CARRY: Final = 120_000
# Live lifetimes after the last word of the score. One missed poll must not end a projection.
PROJECTION_LIVES: Final = 2
# A timer waits this long for an update that would make it needless.
TIMER_SLACK: Final = 500

# --- The prior in play ---

# A league-average match: goals, and the home side's supremacy.
LEAGUE_GOALS: Final = 2.75
LEAGUE_SUPREMACY: Final = 0.1
# Standard deviations of the log total: of a known match, of a league, and with no clock.
TOTAL_SPREAD: Final = 0.1
LEAGUE_TOTAL_SPREAD: Final = 0.15
UNTIMED_TOTAL_SPREAD: Final = 0.7
# Those of supremacy and rho are loose, so that a quoted 1X2 is met to within its rounding.
SUPREMACY_SPREAD: Final = 0.4
LIVE_RHO_SPREAD: Final = 0.3
# Beside a selection this sure, long shots are clamped, and count up to this many times the prior.
NEAR_CERTAIN: Final = 0.93
LONG_SHOT_RATIO: Final = 4.0

# --- Whose word to take ---

# Sources that must carry on to overrule one.
SEVERAL: Final = 2
# A source is gone after this many of its usual silences, which fade by this share an update.
MISSED_UPDATES: Final = 3
PACE_MEMORY: Final = 0.8
# Updates that must arrive already expired before the leading clock is doubted.
CLOCK_DISSENT: Final = 3
# Minutes. Feeds count stoppage time differently, so match clocks this near agree.
SAME_MINUTE: Final = 8

# --- Odds around a goal ---

# A line that a goal moves by less may well be sent again as it was.
UNAFFECTED: Final = 0.03
# A goal explains odds if it brings them this near, and to this share of their distance without it.
EXPLAINED: Final = 0.15
GOAL_EXPLAINS: Final = 0.6
# Graces to wait for a goal that this many lines show, or two bookmakers.
CORROBORATED_WAIT: Final = 3
CORROBORATING_LINES: Final = 3
# Real score feeds can be this late. A whole market waits this long, and so does the teams' form.
LATE_SCORE: Final = 180_000
# A change of form by this share of a red card's may be one that is still to be reported.
CARD_LEAP: Final = 0.5

# --- The score from the odds ---

# The chance that a score must have. It leaves room under one wrong snapshot in a hundred.
CLEAR_SCORE: Final = 0.99
# Likelihoods: of odds that fit no score, and of goals too unlikely to be worth a fit.
NO_SCORE_FITS: Final = 1e-8
UNTHINKABLE: Final = 2e-5
# Quiet odds are read again this often.
INFERENCE_STEP: Final = 3000
# Odds can be this far behind play, so a goal is always possible.
SHORTEST_GAP: Final = 45_000
# Odds unchanged through this share of a match's goals, about three minutes, have frozen.
# Off: twice as many inferred scores are wrong on real matches.
FROZEN: Final = 0.035
# Standard deviations of supremacy: over a whole match, at once, and on news such as a red card.
FORM_DRIFT: Final = 0.25
FORM_NOISE: Final = 0.08
NEWS_SPREAD: Final = 0.55
# The chance that a clock taken from the listed kick-off is far out.
DELAYED: Final = 0.01
# Red cards and penalties in a match.
NEWS_A_MATCH: Final = 0.6
# A change in the 1X2 that may be a goal. Beside a result this sure, a goal can make less.
LEAP: Final = 0.06
SHOWS_A_GOAL: Final = 0.88
# Leaps in a match that leave no trace, as when a penalty is missed.
IDLE_LEAPS: Final = 1.0
# Goals taken back, as a rate a match: after the review, and during one this long.
# A tenth of the first doubles the wrong scores on real matches.
DISALLOWED: Final = (0.05, 2.5)
REVIEW_TIME: Final = 300_000
# Standard deviations of a quote, of an unknown and a known log total, and of rho.
INFERENCE_NOISE: Final = 0.01
INFERENCE_TOTAL_SPREAD: Final = (0.25, 0.15)
INFERENCE_RHO_SPREAD: Final = 0.12
# Student's degrees of freedom for misses, and the chi-square at which a score's fit is given up.
# The tails and the next two chances move no figure: the recordings have one live match with totals.
INFERENCE_TAILS: Final = 12.0
HOPELESS: Final = 2000.0
# The chances that an undecided line has left, and that a decided one is open above this price.
LINE_LEFT_EARLY: Final = 0.2
DECIDED_LINE_OPEN: Final = 0.005
DEAD_PRICE: Final = 0.01

# --- Weights ---

# A book's noise is taken to grow as this floor plus its margin. The usual margin weighs 1.
MARGIN_FLOOR: Final = 0.02
USUAL_MARGIN: Final = 0.05
# The margin that a book with only correct scores is weighed at.
CORRECT_SCORE_MARGIN: Final = 0.1
# This many correct scores say as much as one two-way line.
SCORES_PER_LINE: Final = 8.0
# A quote's weight is halved after this share of its life.
HALF_WEIGHT_AGE: Final = 1 / 6
# BTTS, which the model fits worst, is divided among up to this many bookmakers.
BTTS_BOOKS: Final = 3
# Books are copies if this many lines are this near for each one that is not.
COPY_RATIO: Final = 3
SAME_PRICE: Final = 0.001

# --- A book against itself ---

# A sound quote's distance from the model, and the standard deviation of rho between matches.
NOISE: Final = 0.01
RHO_SPREAD: Final = 0.09
# The other lines must bear this share of the threshold, not just the suspect itself.
SHOWN_MISFIT: Final = 0.65
# Lines dropped from a book, and suspects tried for each. They bound the work.
MOST_MISFITS: Final = 4
MOST_SUSPECTS: Final = 24
# Evidence, as -2 log likelihood. A wrong line must still have hit each of its free values (off,
# 96.2% of faults within a book are named):
PER_FREEDOM: Final = 8.0
# against a line that has left the last consensus:
LEFT_CONSENSUS: Final = 25.0
# for a market's main line, which its bookmaker watches:
MAIN_LINE: Final = 6.0
# against a line whose sides are swapped:
SWAPPED: Final = 50.0
# and the lead over the next suspect, short of which the book gives no price alone:
CLEAR_LEAD: Final = 3.0
# A swap leaves this share of the book's squares, and a miss under this and this share of its own.
SWAP_REST: Final = 0.25
SWAP_MISS: Final = 0.04
SWAP_GAIN: Final = 0.3

# --- A book against the others ---

# Shares of a threshold: within the first a quote agrees, within the second no fault lasts.
CLOSE: Final = 0.5
FAR: Final = 0.65
# The others' standard error past the first counts this many times for a quote. At the last they
# have no opinion.
WELL_KNOWN: Final = 0.02
BENEFIT_OF_DOUBT: Final = 2.5
UNKNOWN: Final = 0.1
# Trust, as minus the log of the chance of being wrong. Of an ordinary feed, about 2%:
TRUST: Final = 4.0
# the most that sharpness adds, so that no bookmaker outvotes two:
MOST_FOR_SHARPNESS: Final = 1.5
# for a feed that others copy:
TRUST_COPIED: Final = 2.4
# lost by being at odds with itself (off, 98.95% of ladders are modelled), by a wild jump, and by
# having been out already:
DOUBT_MISFIT: Final = 2.5
DOUBT_JUMP: Final = 2.4
DOUBT_WAS_OUT: Final = 1.2
# and the difference within which neither side wins:
TRUST_TIE: Final = 0.5
# The share of its trust that a book keeps while it may only be slow. Off: 0.62 alerts a match.
TRUST_SLOW: Final = 0.6
# A change that counts as the bookmaker moving, and one too large to be a move.
NOTICEABLE_MOVE: Final = 0.02
WILD_JUMP: Final = 0.25
# A book with this many times its rivals' weight leads alone, after this many graces.
MUCH_SHARPER: Final = 2.0
LEADER_WAIT: Final = 4
# Sides taken in one update. It bounds the work.
MOST_ROUNDS: Final = 6
# With this share of its lines out, a book's other lines are suspect too.
WRONG_BOOK: Final = 0.3

# --- What is fit to publish ---

# A rate's change for a unit of probability. Here the rounding of odds alone would move it by 0.3.
VAGUE: Final = 75.0
# Goals. Only a wrong price, such as a draw at 33 for 3.3, needs more.
MOST_GOALS: Final = 15.0
WORST_RMSE: Final = 0.05

# --- Alerts ---

# Shares of a threshold: an alert lasts down to the first, and beyond the others gets no grace.
# One market of a book can honestly lead the rest by more than a book leads the market.
HYSTERESIS: Final = 0.7
GROSS: Final = 1.25
GROSS_MISFIT: Final = 1.75
# A quote this near the other books is right, whatever its own book says.
# Off: 0.83% of many books' pairs have a `fit_residual`.
CONFIRMED: Final = 0.02
# An update with this share of a book's lines is the whole book, with no more to wait for.
WHOLE_BOOK: Final = 0.75
# This many wrong markets in one book have one cause.
MANY_LINES: Final = 3
# Graces after an alert, from which another line's leap is a new fault.
SEPARATE_FAULT: Final = 2
# A move is over once it is back within this share of its threshold.
MOVE_UNDONE: Final = 0.5
# A named cause must bring the quote this near, and to this share of its distance.
CAUSE_MISS: Final = 0.035
CAUSE_GAIN: Final = 1 / 3
# The first half's share of the goals, and the margins that a mended typo may leave.
FIRST_HALF_SHARE: Final = 0.45
LIKELY_MARGIN: Final = (-0.005, 0.1)

# --- Eviction ---

# A match reports its clock this many times in a retention.
STRIDES: Final = 100
# It takes this many leaps of the feed's time to cover the retention, so no one date evicts.
LEAPS_A_RETENTION: Final = 8
# Shares of `max_matches`: when this full, ended matches go early if there are this many.
CROWDED: Final = 0.9
WORTH_A_SWEEP: Final = 0.05
