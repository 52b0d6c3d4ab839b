"""Switch each heuristic off, and see which test fails or, if none, which figures move.

Usage: python -m benchmarks.ablation [NAME[=VALUE] ...], with names from `stream_devig/policy.py`.
Each takes one to three minutes.
"""

import functools
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
NEVER = 10**9
OFF = {
    "MAIN_LINE": 0.0,
    "LEFT_CONSENSUS": 0.0,
    "PER_FREEDOM": 0.0,
    "SWAP_REST": 0.0,
    "CLEAR_LEAD": 0.0,
    "SHOWN_MISFIT": 0.0,
    "BTTS_BOOKS": 1,
    "HALF_WEIGHT_AGE": NEVER,
    "SAME_PRICE": -1.0,
    "WELL_KNOWN": 1.0,
    "HYSTERESIS": 1.0,
    "GROSS_MISFIT": NEVER,
    "CONFIRMED": 0.0,
    "SEPARATE_FAULT": NEVER,
    "WHOLE_BOOK": NEVER,
    "WRONG_BOOK": NEVER,
    "TRUST_COPIED": 0.0,
    "DOUBT_MISFIT": 0.0,
    "DOUBT_JUMP": 0.0,
    "DOUBT_WAS_OUT": 0.0,
    "TRUST_SLOW": 1.0,
    "MUCH_SHARPER": NEVER,
    "VAGUE": NEVER,
    "MOST_GOALS": NEVER,
    "MOVE_UNDONE": 0.0,
}
OFF_IN_PLAY = {
    "LATE_SCORE": 0,
    "CORROBORATED_WAIT": 1,
    "LONG_SHOT_RATIO": NEVER,
    "LEAGUE_TOTAL_SPREAD": 0.1,
    "DETERMINED_SHARE": 0.0,
    "CARRY_STEP": NEVER,
}
OFF_IN_INFERENCE = {
    "FROZEN": NEVER,
    "LEAP": 1.0,
    "NEWS_A_MATCH": 0.0,
    "LINE_LEFT_EARLY": 1.0,
    "DECIDED_LINE_OPEN": 1.0,
    "INFERENCE_TAILS": 1e4,
}


def run(folder: Path, *module: str) -> str:
    command = [sys.executable, "-m", *module]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True).stdout


def figures(folder: Path, parts: list[str]) -> dict[str, str]:
    table = run(folder, "benchmarks.quality", *parts)
    return dict(re.findall(r"^\| (.*?) \| (.*?) \|", table, re.M))


def failing_test(folder: Path) -> list[str]:
    report = run(folder, "pytest", "-qx", "--tb=no", "tests/engine", "-k", "not determinism")
    return re.findall(r"^FAILED \S+::(\w+)", report, re.M)


def parts_for(name: str) -> list[str]:
    """The parts of `make quality` that a value can reach."""
    if name in OFF_IN_INFERENCE:
        return ["repricing"]
    return ["in_play"] if name in OFF_IN_PLAY else ["closing", "ticks", "in_play"]


def main(arguments: list[str]) -> None:
    off = OFF | OFF_IN_PLAY | OFF_IN_INFERENCE
    with tempfile.TemporaryDirectory() as name:
        source = shutil.copytree(ROOT, Path(name, "source"), ignore=shutil.ignore_patterns(".*"))
        usual = functools.cache(lambda part: figures(source, [part]))
        for number, argument in enumerate(arguments or off):
            change = argument if "=" in argument else f"{argument}={off[argument]}"
            copy = shutil.copytree(source, Path(name, str(number)))
            with Path(copy, "stream_devig/policy.py").open("a") as policy:
                policy.write(change)
            failed = failing_test(copy)
            print(change, *(f"fails {test}" for test in failed), flush=True)
            for part in [] if failed else parts_for(change.partition("=")[0]):
                for title, figure in figures(copy, [part]).items():
                    if figure != usual(part).get(title):
                        print(f"  {title}: {usual(part).get(title)} -> {figure}", flush=True)
            shutil.rmtree(copy)


if __name__ == "__main__":
    main(sys.argv[1:])
