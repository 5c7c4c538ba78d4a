"""Random models, and the same models in hmmlearn."""

import numpy as np
from hmmlearn.hmm import GMMHMM

from bench.tasks.silent_speech.hmm.model import Model, Topology


def build_random_model(rng, sizes, gaussians, dims, spread=1.0):
    states = sum(sizes)
    log_transitions = np.full((states, max(*sizes, 2)), -np.inf)
    for state, remaining in enumerate(left for size in sizes for left in range(size, 0, -1)):
        log_transitions[state, : max(remaining, 2)] = np.log(rng.dirichlet(np.full(max(remaining, 2), 3)))
    return Model(
        Topology(np.cumsum([0, *sizes]), log_transitions),
        np.arange(states + 1) * gaussians,
        rng.dirichlet(np.full(gaussians, 3), states).ravel(),
        rng.normal(0, spread, (states * gaussians, dims)),
        rng.uniform(0.5, 2, (states * gaussians, dims)),
    )


def build_transition_matrix(topology, phones):
    """Return the phones' states in order, and their transition matrix with an added absorbing final state."""
    states = [state for phone in phones for state in range(*topology.edges[phone : phone + 2])]
    matrix = np.zeros((len(states) + 1,) * 2)
    matrix[-1, -1] = 1
    for node, state in enumerate(states):
        for jump in np.flatnonzero(np.isfinite(topology.log_transitions[state])):
            matrix[node, node + jump] = np.exp(topology.log_transitions[state, jump])
    return states, matrix


def convert_to_hmmlearn(model, states, matrix, **settings):
    """Return a GMMHMM that starts in the first of `states`."""
    gaussians = model.mixtures[1]
    baseline = GMMHMM(len(states), gaussians, covariance_type="diag", init_params="", n_iter=1, **settings)
    rows = np.array(states)[:, None] * gaussians + np.arange(gaussians)
    baseline.startprob_, baseline.transmat_ = np.eye(len(states))[0], matrix
    baseline.weights_, baseline.means_, baseline.covars_ = model.weights[rows], model.means[rows], model.variances[rows]
    baseline.n_features = model.means.shape[1]
    return baseline
