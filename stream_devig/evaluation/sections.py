"""An evaluation in words and tables, for the terminal and the HTML report alike."""

import math
import textwrap
from typing import Final

from msgspec import Struct

from stream_devig.evaluation.audit import FEWEST_MATCHES as FEWEST_FORECASTS
from stream_devig.evaluation.audit import Audit
from stream_devig.evaluation.bootstrap import FEWEST_MATCHES, Estimate
from stream_devig.evaluation.evaluation import Evaluation
from stream_devig.evaluation.lines import JOINT_FIT
from stream_devig.evaluation.methods import BINNINGS
from stream_devig.evaluation.suggestions import Suggestion
from stream_devig.replay.summary import printable

BASIS_POINTS: Final = 1e4
_WIDTH: Final = 100
_VERDICTS: Final = {
    "edge_candidate": "Edge candidate: no check failed. Confirm it on matches yet to be played.",
    "reject": "Reject: these forecasts show no edge over the market.",
    "inconclusive": f"Inconclusive: an audit needs at least {FEWEST_FORECASTS} matches.",
}

Table = list[list[str]]
"""Rows of cells, the first being the titles."""


class Section(Struct):
    key: str
    title: str
    finding: str
    tables: list[Table]
    note: str


def label(name: str) -> str:
    return "joint fit" if name == JOINT_FIT else name


def sections(found: Evaluation) -> list[Section]:
    parts = [_accuracy(found), _calibration(found), _profit(found), _bookmakers(found)]
    if found.suggestion:
        parts.append(_suggestion(found.suggestion))
    if found.audit:
        parts.append(_audit(found.audit))
    return parts


def introduction(found: Evaluation) -> str:
    seen, settings = found.coverage, found.settings
    left_out = {
        "matches with no result": seen.without_result,
        "matches with no usable quote": seen.without_quotes,
        "suspect matches": seen.suspect,
        "updates after kick-off": seen.updates_after_kickoff,
        "records refused in whole or part": seen.refused_records,
    }
    text = (
        f"{seen.bets:,} bets on {seen.scored:,} matches, at {found.quotes} odds. The joint fit is "
        f"of {settings.method}, with {settings.weighting} weights and {settings.loss} loss"
        f"{', by the recipe of the paper' if settings.preset == 'paper' else ''}."
    )
    if listed := ", ".join(f"{what} ({count:,})" for what, count in left_out.items() if count):
        text += f" Left out: {listed}."
    if seen.without_kickoff:
        text += (
            f" {seen.without_kickoff:,} matches have no kick-off time, so every quote before "
            "their result was taken as pre-match."
        )
    return text


def as_text(found: Evaluation) -> str:
    blocks = [textwrap.fill(introduction(found), _WIDTH)]
    for section in sections(found):
        blocks.append(f"{section.title.upper()}\n{textwrap.fill(section.finding, _WIDTH)}".strip())
        blocks += map(_aligned, section.tables)
        blocks.append(textwrap.fill(section.note, _WIDTH))
    return "\n\n".join(blocks)


def is_wordy(table: Table, column: int) -> bool:
    """Whether a column holds words, to align left, rather than numbers."""
    return column == 0 or any(row[column][:1].isalpha() for row in table[1:])


def _aligned(table: Table) -> str:
    columns = []
    for index, column in enumerate(zip(*table, strict=True)):
        pad = str.ljust if is_wordy(table, index) else str.rjust
        width = max(map(len, column))
        columns.append([pad(printable(cell), width) for cell in column])
    return "\n".join("  ".join(row).rstrip() for row in zip(*columns, strict=True))


def _number(value: float, form: str) -> str:
    return "-" if math.isnan(value) else format(value, form)


def _interval(estimate: Estimate, form: str = "+.1f", scale: float = BASIS_POINTS) -> str:
    value, low, high = (
        _number(scale * x, form) for x in (estimate.value, estimate.low, estimate.high)
    )
    return value if low == "-" else f"{value} ({low} to {high})"


def _record(gaps: dict[str, Estimate]) -> str:
    outcomes: dict[str, list[str]] = {"beats": [], "ties with": [], "loses to": []}
    for name, gap in gaps.items():
        outcomes["beats" if gap.low > 0 else "loses to" if gap.high < 0 else "ties with"].append(
            name
        )
    return "; ".join(f"{how} {', '.join(names)}" for how, names in outcomes.items() if names)


def _accuracy(found: Evaluation) -> Section:
    table = [["method", "log-loss", "gap to joint fit", "Brier", "RPS", "RPS gap"]]
    for name, scores in found.methods.items():
        gap, is_fit = scores.log_loss_gap, name == JOINT_FIT
        table.append(
            [
                label(name),
                f"{scores.log_loss.value:.5f}",
                "" if is_fit else _interval(gap),
                f"{scores.brier.value:.5f}",
                _number(scores.rps.value, ".5f"),
                "" if is_fit else _interval(scores.rps_gap),
            ]
        )
    others = {name: scores for name, scores in found.methods.items() if name != JOINT_FIT}
    finding = (
        f"On log-loss the joint fit {_record({n: s.log_loss_gap for n, s in others.items()})}."
    )
    if losses := {name: s.rps_gap for name, s in others.items() if s.rps_gap.high < 0}:
        finding += f" On the RPS of the 1X2 alone it {_record(losses)}."
    if found.coverage.scored < FEWEST_MATCHES:
        finding = f"It takes {FEWEST_MATCHES} matches to give intervals, and thousands to rank."
    note = (
        "Lower is better. Gaps are in units of 0.0001, with 95% intervals from a paired bootstrap "
        "by match; an interval that spans 0 is a tie. RPS is of the 1X2 alone, where knowles and "
        "eig, which take two outcomes, give way to shin."
    )
    stand_ins = [f"{name} {s.stand_ins:,}" for name, s in found.methods.items() if s.stand_ins]
    if stand_ins:
        note += f" Quotes with no valid answer, for which power stood in: {', '.join(stand_ins)}."
    return Section("accuracy", "Accuracy", finding, [table], note)


def _calibration(found: Evaluation) -> Section:
    table = [["method", *(f"{count} bins" for count in BINNINGS), f"gap at {BINNINGS[1]} bins"]]
    for name, scores in found.methods.items():
        gap = "" if name == JOINT_FIT else _interval(scores.ece_gap[BINNINGS[1]], "+.2f", 100)
        table.append([label(name), *(f"{100 * e.value:.2f}" for e in scores.ece.values()), gap])
    note = (
        "Expected calibration error, in points of probability. It grows with the number of bins "
        "by chance alone, and the order can change with it, so rank by log-loss."
    )
    return Section("calibration", "Calibration", "", [table], note)


def _profit(found: Evaluation) -> Section:
    table, finding = [["method", "expected", "bias", "MSE"]], "No match has a model to draw from."
    for name, scores in found.methods.items():
        if profit := scores.profit:
            finding = f"Staking 1 / odds on every market's favourite made {profit.actual:+,.1f}."
            table.append(
                [
                    label(name),
                    f"{profit.expected:+,.1f}",
                    f"{profit.bias:+,.1f}",
                    f"{profit.mse:,.0f}",
                ]
            )
    note = (
        "Bias is a method's expected profit less the real one. MSE adds the luck in 1,000 trials "
        "that draw each match's score."
    )
    return Section("profit", "Profit simulation", finding, [table] if table[1:] else [], note)


def _bookmakers(found: Evaluation) -> Section:
    table = [["bookmaker", "matches", "margin", "log-loss", "gap to joint fit", "alert rate"]]
    table += (
        [
            name,
            f"{scores.matches:,}",
            _number(scores.margin, ".1%"),
            _number(scores.log_loss.value, ".5f"),
            _interval(scores.log_loss_gap),
            f"{scores.alert_rate:.2%}",
        ]
        for name, scores in found.bookmakers.items()
    )
    note = (
        "Bookmakers quote different lines, so compare the gaps: each one's log-loss less the "
        "joint fit's on its own lines, in units of 0.0001. Margin is the median overround. The "
        "alert rate is the share of its matches with an alert."
    )
    return Section("bookmakers", "Bookmakers", "", [table], note)


def _suggestion(suggestion: Suggestion) -> Section:
    gap, values = suggestion.log_loss_gap, dict(suggestion.settings)
    values |= {f"weight of {k}": v for k, v in values.pop("bookmaker_weights", {}).items()}
    effect = "better" if gap.high < 0 else "worse" if gap.low > 0 else "no better or worse"
    finding = (
        f"Fitted on the first {suggestion.earlier_matches:,} matches. On the last "
        f"{suggestion.later_matches:,} they price {effect} than the current settings: log-loss "
        f"changes by {_interval(gap, '+.2f')} in units of 0.0001. The alert rate goes from "
        f"{suggestion.alert_rate[0]:.2%} to {suggestion.alert_rate[1]:.2%}, and suspect matches "
        f"from {suggestion.suspect[0]:,} to {suggestion.suspect[1]:,}."
    )
    table = [["setting", "value"], *([name, f"{value:g}"] for name, value in values.items())]
    note = "--suggest FILE writes these, for stream-devig run --config FILE."
    return Section("suggestion", "Suggested settings", finding, [table], note)


def _audit(audit: Audit) -> Section:
    tally = audit.tally
    finding = (
        f"{_VERDICTS[audit.verdict]} {audit.matches:,} matches were audited, from "
        f"{tally.forecasts:,} forecasts ({tally.unmatched:,} of no known match). The Brier gap is "
        f"{_interval(audit.brier_gap, '+.0f')}."
    )
    if audit.bets:
        finding += f" Price CLV on {audit.bets:,} bets is {_interval(audit.price_clv, '+.1%', 1)}."
    checks = [["check", "status", "finding"]]
    checks += ([check.name, check.status, check.finding] for check in audit.checks)
    each = audit.outcomes.values()
    outcomes = [
        ["outcome", *audit.outcomes],
        ["probability CLV", *(_interval(o.probability_clv, "+.0f") for o in each)],
        ["market drift", *(_interval(o.market_drift, "+.0f") for o in each)],
        ["incremental CLV", *(_interval(o.incremental_clv, "+.0f") for o in each)],
        ["Brier gap", *(_interval(o.brier_gap, "+.0f") for o in each)],
        ["sign stable", *({True: "yes", False: "no", None: "-"}[o.sign_stable] for o in each)],
        ["verdict", *(o.verdict.replace("_", " ") for o in each)],
    ]
    seasons = [["season", "matches", *(f"{side} CLV" for side in audit.outcomes), "Brier gap"]]
    for name, season in audit.seasons.items():
        figures = *season.probability_clv.values(), season.brier_gap
        seasons.append(
            [name, f"{season.matches:,}", *(f"{BASIS_POINTS * x:+.0f}" for x in figures)]
        )
    note = (
        "In units of 0.0001. Probability CLV is model less close, which measures bias; drift is "
        "open less close; incremental CLV is model less open. A Brier gap below 0 beats the close. "
        "Price CLV is the odds taken times the fair closing probability, less 1."
    )
    return Section("audit", "Forecast audit", finding, [checks, outcomes, seasons], note)
