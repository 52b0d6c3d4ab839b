"""The short version of `make faults`."""

import pytest

from tests.faults.scenarios import play


@pytest.mark.parametrize(
    "name",
    [
        "changelog_ends_in_a_transaction",
        "compacted",
        "changelog_emptied",
        "input_expired",
        "alerts_refused",
        "silent_around_a_kill",
        "frozen_with_output_in_hand",
        "commit_delayed",
        "scaled_on_a_crc32_feed",
    ],
)
async def test_nothing_is_lost(name, local_kafka, tmp_path):
    verdict = await play(name, local_kafka, tmp_path, rounds=1)
    assert verdict.clean, verdict
    assert verdict.faults > 0
    assert verdict.alerts > 0
    assert verdict.priced > 0


async def test_the_comparison_notices_broken_fencing(local_kafka, tmp_path):
    verdict = await play("frozen_with_output_in_hand", local_kafka, tmp_path, 1, sabotage="fencing")
    assert verdict.duplicated > 0
