"""What each heuristic earns: switch it off, and see which figures move and which tests fail.

Usage: python -m benchmarks.ablation [NAME[=VALUE] ...], with names from `stream_devig/policy.py`.
Each takes about three minutes.
"""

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
    "MAIN_MARKET": 1.0,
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
    "RESTART_RMSE": 1.0,
    "MOVE_UNDONE": 0.0,
}
OFF_IN_PLAY = {
    "SLOW_BOOK_BIAS": 0.0,
    "EXACT_MIRROR": -1.0,
    "LATE_SCORE": 0,
    "RECENT_MODEL": NEVER,
    "CORROBORATED_WAIT": 1,
    "LONG_SHOT_RATIO": NEVER,
    "LEAGUE_TOTAL_SPREAD": 0.1,
    "DETERMINED_SHARE": 0.0,
    "CARRY_STEP": NEVER,
}
OFF_IN_INFERENCE = {
    "FROZEN": NEVER,
    "NEWS_A_MATCH": 0.0,
    "LINE_LEFT_EARLY": 1.0,
    "DECIDED_LINE_OPEN": 1.0,
    "INFERENCE_TAILS": 1e4,
}


def measure(source: Path, change: str, *parts: str) -> tuple[dict[str, str], set[str]]:
    """The figures of `make quality`, and the engine's failing tests, with a policy changed."""
    with tempfile.TemporaryDirectory() as name:
        copy = Path(shutil.copytree(source, Path(name, "copy")))
        with (copy / "stream_devig/policy.py").open("a") as policy:
            policy.write(change)

        def run(*module: str) -> str:
            command = [sys.executable, "-m", *module]
            return subprocess.run(command, cwd=copy, capture_output=True, text=True).stdout

        table = run("benchmarks.quality", *parts)
        figures = dict(re.findall(r"^\| (?:[\d,]+ )?(.*?) \| (.*?) \|", table, re.M))
        tests = run("pytest", "-q", "--tb=no", "tests/engine", "-k", "not interpreter")
        return figures, set(re.findall(r"^FAILED \S+::(\w+)", tests, re.M))


def parts_for(name: str) -> list[str]:
    """The parts of `make quality` that a value can reach. None means all."""
    if name in OFF:
        return ["closing", "ticks", "in_play"]
    return ["in_play"] * (name in OFF_IN_PLAY) + ["repricing"] * (name in OFF_IN_INFERENCE)


def main(arguments: list[str]) -> None:
    with tempfile.TemporaryDirectory() as name:
        source = Path(
            shutil.copytree(ROOT, Path(name, "source"), ignore=shutil.ignore_patterns(".*"))
        )
        usual, _ = measure(source, "")
        off = OFF | OFF_IN_PLAY | OFF_IN_INFERENCE
        for argument in arguments or off:
            change = argument if "=" in argument else f"{argument}={off[argument]}"
            figures, failed = measure(source, change, *parts_for(change.partition("=")[0]))
            print(change)
            for title, figure in figures.items():
                if figure != usual.get(title):
                    print(f"  {title}: {usual.get(title)} -> {figure}")
            print(*(f"  fails {test}" for test in sorted(failed)), sep="\n", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
