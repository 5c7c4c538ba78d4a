"""The paper's three methods: its Oracle 1, Oracle 2 and SC-MC."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bench.dsp.arrays import ComplexArray, FloatArray, IntArray
from bench.dsp.stft import compute_istft, compute_stft
from bench.tasks.separation import association
from bench.tasks.separation.algorithms import cgmm, em_initialisation
from bench.tasks.separation.algorithms.doa import estimate_bearings
from bench.tasks.separation.algorithms.settings import CgmmSettings, DcgmmSettings, SelfClusteringSettings
from bench.tasks.separation.bearings import Aperture, build_apertures
from bench.tasks.separation.io_types import Mixture, Separated, count_stft_bytes


def run_cgmm_oracle(mixture: Mixture, settings: CgmmSettings) -> Separated:
    """Separate by the centralised CGMM, initialised from the true covariances (Oracle 1)."""
    assert mixture.truth
    covariances = em_initialisation.initialise_from_truth(mixture.truth, slice(None), settings.get_stft_size(mixture))
    return _separate_by_masking(mixture, [covariances], settings=settings, shared_variance=True)


def run_dcgmm_oracle(mixture: Mixture, settings: DcgmmSettings) -> Separated:
    """Separate by the distributed CGMM, initialised from the true covariances (Oracle 2)."""
    assert mixture.truth
    covariances = [
        em_initialisation.initialise_from_truth(mixture.truth, node, settings.get_stft_size(mixture))
        for node in mixture.nodes
    ]
    return _separate_by_masking(mixture, covariances, settings=settings, shared_variance=settings.variance == "shared")


def run_dcgmm(mixture: Mixture, settings: SelfClusteringSettings) -> Separated:
    """Separate by the distributed CGMM, initialised from bearings that are associated across nodes (SC-MC)."""
    nodes = build_apertures(mixture.mics, mixture.nodes)
    array_indices = [j for j, node in enumerate(nodes) if node.dimensions]
    ungrouped_bearings = np.empty((mixture.talkers, len(array_indices)))
    drawn_from = np.empty(ungrouped_bearings.shape, int)
    activities = []
    for column, j in enumerate(array_indices):
        audio = mixture.audio[mixture.nodes[j]]
        node_bearings = None
        if settings.doa_error is not None:
            node_bearings, drawn_from[:, column] = _perturb_true_bearings(mixture, nodes[j], settings.doa_error)
        if node_bearings is None or len(array_indices) < 3:
            node_bearings, activity = estimate_bearings(
                audio, mixture.rate, aperture=nodes[j], talker_count=mixture.talkers, known_bearings=node_bearings
            )
            activities.append(activity)
        ungrouped_bearings[:, column] = node_bearings

    if len(array_indices) < 3:
        grouping = association.group_by_activity(activities)
    else:
        search = association.search_three_step if settings.association == "3-step" else association.search_exhaustively
        grouping = search(np.array([nodes[j].centre for j in array_indices]), ungrouped_bearings)
    bearings = np.full((mixture.talkers, len(nodes)), np.nan)
    bearings[:, array_indices] = np.take_along_axis(ungrouped_bearings, grouping, axis=0)
    talker_indices = np.zeros(bearings.shape, int)
    talker_indices[:, array_indices] = np.take_along_axis(drawn_from, grouping, axis=0)

    frequencies = np.fft.rfftfreq(settings.get_stft_size(mixture), 1 / mixture.rate)
    covariances = [
        em_initialisation.initialise_from_bearings(node, bearings[:, j], frequencies) for j, node in enumerate(nodes)
    ]
    separated = _separate_by_masking(
        mixture, covariances, settings=settings, shared_variance=settings.variance == "shared"
    )
    shared_value_count = ungrouped_bearings.size
    if len(array_indices) == 2:
        shared_value_count += sum(activity.size for activity in activities)
    bytes_per_node = separated.bytes_per_node and separated.bytes_per_node + 4 * shared_value_count / len(nodes)
    return replace(
        separated,
        bytes_per_node=bytes_per_node,
        bearings=bearings,
        drawn_from=None if settings.doa_error is None else talker_indices,
    )


def _perturb_true_bearings(mixture: Mixture, node: Aperture, error_degrees: float) -> tuple[FloatArray, IntArray]:
    """Return the true bearings plus Gaussian error of `error_degrees`, shuffled, and the talker index of each."""
    assert mixture.truth
    order = mixture.rng.permutation(mixture.talkers)
    error = np.radians(error_degrees) * mixture.rng.standard_normal(mixture.talkers)
    return node.compute_bearings(mixture.truth.seats[order]) + error, order


def _separate_by_masking(
    mixture: Mixture, covariances: Sequence[ComplexArray], *, settings: CgmmSettings, shared_variance: bool
) -> Separated:
    """Run EM, apply the talkers' posteriors to the reference microphone, and count the bytes that a node sends."""
    spectra = compute_stft(mixture.audio, settings.get_stft_size(mixture))
    masks = cgmm.fit_cgmm(
        spectra, covariances, settings.iterations, loading=settings.loading, shared_variance=shared_variance
    ).masks
    bin_count, class_count, frame_count = masks.shape
    if len(mixture.nodes) == 1:
        bytes_per_node = 0.0
    elif len(covariances) == 1:
        bytes_per_node = count_stft_bytes(len(mixture.audio), bin_count, frame_count) / len(mixture.nodes)
    else:  # for each E-step, a q for each bin and a determinant for each frequency
        bytes_per_node = 4 * class_count * bin_count * (frame_count + 1) * (settings.iterations + 1)
    return Separated(compute_istft(masks[:, :-1] * spectra[:, :1], mixture.audio.shape[1]), bytes_per_node)
