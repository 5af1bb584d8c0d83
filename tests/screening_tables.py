"""Tables and accessors that the tests of screening share."""

import numpy as np
import pandas as pd

import attrsel

QUICK = {"folds": 4, "repeats": 1}


def make_noise(row_count, columns="abc", seed=0):
    values = np.random.default_rng(seed).normal(size=(row_count, len(columns)))
    return pd.DataFrame(values.round(2), columns=list(columns))


def make_readings(row_count=200):
    table = make_noise(row_count)
    y = 50 + 4 * table.a - 3 * table.b + make_noise(row_count, seed=1).a
    return table.assign(y=y.round(1))


def make_subjects():
    subject = np.repeat(np.arange(30), 6)
    table = make_noise(30, "abcdy").iloc[subject].reset_index(drop=True)
    table += 0.02 * make_noise(180, "abcdy", seed=1)
    return table.round(2).assign(subject=[f"S{number}" for number in subject])


def get_excluded(table, target="effort", **options):
    summary = attrsel.inspect(table, target, **options).summary
    assert summary.problem is None
    return summary.excluded


def get_questions(result):
    """Map the columns of each question to its reason."""
    suspects = result.summary.suspects
    return {", ".join(suspect.columns): suspect.reason for suspect in suspects if suspect.option}


def get_score(result):
    return result.scores.loc["selected", result.summary.difference.metric]


def get_alternative(result, option, *columns):
    """Return the score under the other answer to a question."""
    scores = {
        (record.option, *record.columns): record.scores for record in result.summary.otherwise
    }
    return scores[option, *columns][result.summary.difference.metric]
