"""Write the generated tables here, and Weka's answers for them.

Run from the project's root, with Weka installed: PYTHONPATH=. python tests/weka/make_reference.py
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd

import attrsel
from benchmarks.peers.weka import run_weka

DIRECTORY = Path(__file__).parent
RANKERS = {
    "infogain": "InfoGainAttributeEval",
    "gainratio": "GainRatioAttributeEval",
    "symmetrical_uncertainty": "SymmetricalUncertAttributeEval",
    "chi2": "ChiSquaredAttributeEval",
}
SEARCHES = {
    "best_first": "BestFirst",
    "best_first_backward": "BestFirst -D 0",
    "best_first_both": "BestFirst -D 2",
    "greedy": "GreedyStepwise",
    "greedy_backward": "GreedyStepwise -B",
}
PERCEPTRONS = {
    "a": "-H a",
    "0": "-H 0",
    "t": "-H t",
    "5,3": "-H 5,3",
    "4,o,3": "-H 4,o,3",
}


LINEAR = "WrapperSubsetEval -B weka.classifiers.functions.LinearRegression -- -S 1 -C -R 1e-10"
PERCEPTRON = "WrapperSubsetEval -B weka.classifiers.functions.MultilayerPerceptron -- -N 20 -H 2"


def make_mixed_table(seed, n_rows, n_classes, missing_fraction):
    """Generate numeric columns, counts with ties, and nominal columns with one unused level."""
    rng = np.random.default_rng(seed)
    latent = rng.normal(size=(n_rows, 4))
    noisy = np.tile(latent, 2) + rng.normal(size=(n_rows, 8)) * np.repeat([0.3, 0.9], 4)
    table = pd.DataFrame(noisy[:, :4].round(3), columns=list("abcd"))
    table["count"], table["flat"] = noisy[:, 4].round(), 1.0
    table["grade"] = pd.cut(noisy[:, 5], [-9, -0.7, 0, 0.7, 9, 99], labels=list("vwxyz"))
    table["flag"] = pd.Categorical(np.where(noisy[:, 6] > 0, "yes", "no"), ["yes", "no"])
    table["noise"] = pd.Categorical(rng.choice(list("pqr"), n_rows))
    table = table.mask(rng.random(table.shape) < missing_fraction)
    signal = latent @ [1.5, 1.0, 0.7, 0.0] + np.abs(latent[:, 3])
    table["y"] = (
        pd.qcut(signal, n_classes, list("kjih")[:n_classes]) if n_classes else signal.round(3)
    )
    return table


def make_nominal_table(seed, n_rows):
    """Generate only nominal columns, so that many neighbors are equidistant."""
    rng = np.random.default_rng(seed)
    cells = rng.integers(0, 2, (n_rows, 7))
    table = pd.DataFrame(cells, columns=list("abcdefg")).astype("category")
    table = table.mask(rng.random(table.shape) < 0.05)
    majority = cells[:, :3].sum(axis=1) + (rng.random(n_rows) < 0.2) > 1
    return table.assign(y=pd.Categorical(np.where(majority, "for", "against")))


def make_numeric_table(seed, n_rows):
    """Generate complete numeric columns, which both wrappers pass to a perceptron unchanged."""
    table = make_mixed_table(seed, n_rows, 2, 0.0)[["a", "b", "c", "d", "count", "y"]]
    return table.assign(y=table["y"].cat.reorder_categories(["j", "k"]))


def build_wrapper_jobs(evaluator):
    return {
        f"{name} {search}": f"{job};{evaluator};{SEARCHES[search]}"
        for name, job in (("wrapper", "subset"), ("wrapper_merit", "merit"))
        for search in ("best_first", "greedy_backward")
    }


def build_jobs(is_classification):
    jobs = {"relieff": "scores;ReliefFAttributeEval", "pca": "scores;PrincipalComponents"}
    jobs |= {
        f"mlp {name}": f"predict;{flags} -N 60 -L 0.2 -M 0.4 -S 3"
        for name, flags in PERCEPTRONS.items()
    }
    jobs["folds"] = "folds;-N 100"
    if not is_classification:
        return jobs | build_wrapper_jobs(LINEAR)
    jobs |= {name: f"scores;{evaluator}" for name, evaluator in RANKERS.items()}
    for name, evaluator in ("cfs", "CfsSubsetEval"), ("consistency", "ConsistencySubsetEval"):
        jobs |= {
            f"{name} {search}": f"subset;{evaluator};{weka_search}"
            for search, weka_search in SEARCHES.items()
        }
        jobs[f"genetic {name}"] = f"merit;{evaluator};GeneticSearch"
    return jobs


if __name__ == "__main__":
    tables = {
        "complete": make_mixed_table(1, 150, 2, 0.0),
        "gaps": make_mixed_table(2, 200, 3, 0.1),
        "votes": make_nominal_table(3, 120),
        "numeric": make_mixed_table(4, 100, 0, 0.08),
        "measurements": make_numeric_table(5, 80),
    }
    lines = []
    for name, table in tables.items():
        attrsel.write_table(table, DIRECTORY / f"{name}.arff", overwrite=True)
        requested = (
            build_wrapper_jobs(PERCEPTRON)
            if name == "measurements"
            else build_jobs(name != "numeric")
        )
        answers = run_weka(DIRECTORY / f"{name}.arff", requested.values())
        lines += [
            json.dumps([name, job, answer])
            for job, (_, answer) in zip(requested, answers, strict=True)
        ]
    (DIRECTORY / "answers.jsonl").write_text("\n".join(lines) + "\n")
