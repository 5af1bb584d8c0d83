"""The default learner: an ensemble of small networks, tuned by inner cross-validation.

Start at `learner`, which calls `tuning`, `blending` and `training` on encoded `folds`. Training
runs in the compiled `kernel`, `scg`, `adam` and `backprop`. Prediction needs only `ensemble`,
`networks`, `inputs` and `saliency`, which must not import Numba.
"""
