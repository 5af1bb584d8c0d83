"""Error rates of the summary's conclusions: python -m benchmarks.verdicts [TABLES] [FIRST_SEED]

The true difference between selected and all attributes is that of the procedure: the final models'
difference on thousands of new rows, averaged over a scenario's tables.
"""

import sys

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

import attrsel
from benchmarks import verdict_tables
from benchmarks.verdict_tables import SCENARIOS, draw_table

EXPLAINED_VARIANCE = 0.6
N_TEST_ROWS = 5000
LARGE_TABLE_ROWS = 1000  # These take longer, so a third as many are drawn.


def _select(table, **options):
    # Screening has its own benchmark, and here would only replace the specified structure.
    return attrsel.select(table, "y", screen=False, n_jobs=1, **options).summary


def _evaluate_table(scenario, seed):
    rng = np.random.default_rng([seed, SCENARIOS.index(scenario)])
    noise = _select(draw_table(scenario, 0, rng), **scenario.options)
    test_table = draw_table(
        scenario, EXPLAINED_VARIANCE, rng, n_fresh_tables=max(4, N_TEST_ROWS // scenario.rows)
    )
    signal = _select(
        draw_table(scenario, EXPLAINED_VARIANCE, rng), test=test_table, **scenario.options
    )
    return {
        "noise passes": noise.has_signal,
        "noise is needed": np.mean([attribute.p_value < 0.05 for attribute in noise.attributes]),
        "signal found": signal.has_signal,
        "low": signal.difference.low,
        "high": signal.difference.high,
        "truth": signal.test_table.difference.mean,
    }


def _evaluate_scenario(scenario, seeds):
    if scenario.rows > LARGE_TABLE_ROWS:
        seeds = seeds[: len(seeds) // 3]
    runs = pd.DataFrame(Parallel(-1)(delayed(_evaluate_table)(scenario, seed) for seed in seeds))
    low, high, truth = runs.pop("low"), runs.pop("high"), runs.pop("truth")
    runs["covers"] = (low <= truth.mean()) & (truth.mean() <= high)
    runs["covers own models"] = (low <= truth) & (truth <= high)
    runs["half width"] = (high - low).median() / 2
    percentages = " | ".join(f"{100 * value:.0f}" for value in runs.mean())
    print(f"| {' | '.join(map(str, scenario))} | {len(seeds)} | {percentages} |", flush=True)
    return runs


def _is_signal_detected(make, seed):
    return _select(make(np.random.default_rng(seed))).has_signal


def main(n_tables=60, first_seed=3000):
    seeds = range(first_seed, first_seed + n_tables)
    print(
        "| Target | Rows | Structure | Tables | Noise passes | Noise is needed | Signal found "
        "| Covers | Covers own models | Half width |"
    )
    runs = pd.concat([_evaluate_scenario(scenario, seeds) for scenario in SCENARIOS])
    print(f"All {len(runs)} tables:\n{(100 * runs.mean()).round(1).to_string()}")
    for make in (
        verdict_tables.make_rank_correlation_on_40_rows,
        verdict_tables.make_auc_with_25_positives,
    ):
        more_seeds = range(first_seed, first_seed + 2 * n_tables)
        detections = Parallel(-1)(delayed(_is_signal_detected)(make, seed) for seed in more_seeds)
        name = make.__name__.removeprefix("make_")
        print(f"{name}: found in {np.mean(detections):.1%} of {len(detections)}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
