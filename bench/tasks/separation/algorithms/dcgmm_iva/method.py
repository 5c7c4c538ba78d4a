"""Align the clocks, locate the talkers, cluster the bins, estimate beamformers, and apply them block by block."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import scipy.fft
from scipy.spatial.distance import cdist

from bench.dsp.arrays import ComplexArray, FloatArray, IntArray
from bench.dsp.stft import OVERLAP, compute_istft, compute_stft
from bench.tasks.separation.algorithms.dcgmm_iva.back_projection import (
    estimate_projection_filters,
    project_to_reference,
)
from bench.tasks.separation.algorithms.dcgmm_iva.beamforming import estimate_beamformers
from bench.tasks.separation.algorithms.dcgmm_iva.clocks import estimate_clocks
from bench.tasks.separation.algorithms.dcgmm_iva.clustering import separate_by_clustering
from bench.tasks.separation.algorithms.dcgmm_iva.edge_prediction import fill_edges
from bench.tasks.separation.algorithms.dcgmm_iva.onsets import MicPairs
from bench.tasks.separation.algorithms.dcgmm_iva.recording import Clock, Recording
from bench.tasks.separation.algorithms.dcgmm_iva.reference import Reference, choose_reference
from bench.tasks.separation.algorithms.dcgmm_iva.segment_selection import select_segments
from bench.tasks.separation.algorithms.settings import BlindSettings
from bench.tasks.separation.bearings import build_apertures
from bench.tasks.separation.channel_quality import ChannelQuality, assess_channels
from bench.tasks.separation.io_types import Mixture, Separated, count_stft_bytes
from bench.tasks.separation.silence import find_active_segments

MAX_GROUP_SIZE = 8
ITERATIONS_PER_TALKER = 6
UNGUIDED_ITERATION_FACTOR = 3  # applies if there are no positions to initialise from
BLOCK_FRAMES = 128
EDGE_FRAMES = 2 * OVERLAP


def run_dcgmm_iva(mixture: Mixture, settings: BlindSettings) -> Separated:
    """Separate `mixture` blindly, and return the talkers' images, bearings and positions.

    Digital silence is excluded: its edges would be detected as a talker, and its level as the noise floor.
    """
    segments = find_active_segments(mixture.audio, mixture.rate)
    if segments in ([], [slice(0, mixture.audio.shape[1])]):
        return _separate_continuous(mixture, settings)
    chunks = [mixture.audio[:, segment] for segment in segments]
    active_audio = np.hstack(chunks) if len(chunks) > 1 else chunks[0]
    separated = _separate_continuous(replace(mixture, audio=active_audio), settings)
    del active_audio
    signals = np.zeros((mixture.talkers, mixture.audio.shape[1]), np.float32)
    offset = 0
    for segment in segments:
        length = segment.stop - segment.start
        signals[:, segment] = separated.signals[:, offset : offset + length]
        offset += length
    return replace(separated, signals=signals)


def _separate_continuous(mixture: Mixture, settings: BlindSettings) -> Separated:
    audio, rate, talker_count = mixture.audio, mixture.rate, mixture.talkers
    quality = assess_channels(audio, rate, talker_count)
    if len(quality.usable) < 2:
        channel = quality.live[0] if len(quality.live) else 0
        return Separated(np.tile(audio[channel], (talker_count, 1)), bytes_per_node=0)
    fft_size = settings.stft or 4 * scipy.fft.next_fast_len(settings.get_stft_size(mixture) // 4, real=True)
    reference = choose_reference(mixture.mics, mixture.nodes[0], quality)
    nodes = _select_usable_mics(mixture, quality, reference)
    recording = Recording(audio, rate, nodes=nodes, clocks=(Clock(),) * len(nodes), gain=1 / quality.peak)
    reference_recording = replace(recording, nodes=(reference.rows,), clocks=(Clock(),))
    if settings.synchronise:
        recording = fill_edges(replace(recording, clocks=estimate_clocks(recording, mixture.mics)), fft_size)
    mics = mixture.mics[np.concatenate(nodes)]
    groups = _group_mics(nodes)
    selection = select_segments(recording, MicPairs(mics, groups), talker_count)

    training_audio = selection.read_training_audio(recording)
    target = reference.estimate_signal(selection.read_training_audio(reference_recording), rate)
    iterations = settings.iterations or ITERATIONS_PER_TALKER * talker_count
    if selection.positions is None:
        distances = None
        groups = _group_mics((np.arange(len(mics)),))
        iterations *= UNGUIDED_ITERATION_FACTOR
    else:
        distances = cdist(selection.positions, mics)
    initial_sources = separate_by_clustering(
        training_audio,
        target,
        rate=rate,
        fft_size=4 * (fft_size // 8),
        groups=groups,
        talker_count=talker_count,
        distances=distances,
    )
    spectra, target_spectra = compute_stft(training_audio, fft_size), compute_stft(target, fft_size)
    del training_audio
    beamformers = estimate_beamformers(
        spectra, compute_stft(initial_sources, fft_size), bin_hz=rate / fft_size, iterations=iterations
    )
    sources = beamformers @ spectra
    filters = estimate_projection_filters(sources, target_spectra, rate / fft_size)
    del spectra

    def separate_block(start: int, stop: int) -> ComplexArray:
        reference_spectra = compute_stft(
            reference.estimate_signal(reference_recording.read(start, stop), rate), fft_size
        )
        block_sources = beamformers @ compute_stft(recording.read(start, stop), fft_size)
        return project_to_reference(block_sources, filters, reference=reference_spectra, clipped=reference.clipped)

    if selection.starts is None:
        signals = compute_istft(
            project_to_reference(sources, filters, reference=target_spectra, clipped=reference.clipped),
            recording.sample_count,
        )
    else:
        signals = _process_blocks(
            separate_block, talker_count=talker_count, sample_count=recording.sample_count, hop=fft_size // OVERLAP
        )
    signals *= quality.peak
    frame_count = recording.sample_count * OVERLAP // fft_size + OVERLAP
    bytes_per_node = (
        count_stft_bytes(len(mics), len(beamformers), frame_count) / len(mixture.nodes) if len(nodes) > 1 else 0
    )
    return Separated(
        signals,
        bytes_per_node=bytes_per_node,
        bearings=_compute_bearings(mixture, selection.positions),
        positions=selection.positions,
    )


def _select_usable_mics(mixture: Mixture, quality: ChannelQuality, reference: Reference) -> tuple[IntArray, ...]:
    """Return each node's usable microphones. The reference's node is first, since its clock is the time base."""
    rows = np.arange(len(mixture.mics))
    nodes = sorted((rows[node] for node in mixture.nodes), key=lambda node: reference.rows[0] not in node)
    usable = [np.intersect1d(node, quality.usable) for node in nodes]
    if not len(usable[0]):
        usable[0] = reference.rows
    return tuple(node for node in usable if len(node))


def _group_mics(nodes: tuple[IntArray, ...]) -> list[IntArray]:
    """Return the groups of microphones whose phases are compared: each node's, split to at most `MAX_GROUP_SIZE`."""
    rows = np.split(np.arange(sum(map(len, nodes))), np.cumsum([len(node) for node in nodes])[:-1])
    return [group for node in rows for group in np.array_split(node, math.ceil(len(node) / MAX_GROUP_SIZE))]


def _process_blocks(
    separate_block: Callable[[int, int], ComplexArray], *, talker_count: int, sample_count: int, hop: int
) -> FloatArray:
    """Return signals [talkers, samples] from the spectra that `separate_block(start, stop)` returns for each block."""
    length, edge = BLOCK_FRAMES * hop, EDGE_FRAMES * hop
    signals = np.empty((talker_count, sample_count), np.float32)
    for start in range(0, sample_count, length):
        stop = min(start + length, sample_count)
        # A short last block is extended backwards, to have enough frames for the noise estimate.
        read_start = stop - length - edge
        block = compute_istft(separate_block(read_start, stop + edge), stop - read_start)
        signals[:, start:stop] = block[:, start - read_start :]
    return signals


def _compute_bearings(mixture: Mixture, positions: FloatArray | None) -> FloatArray | None:
    if positions is None:
        return None
    nodes = build_apertures(mixture.mics, mixture.nodes)
    return np.column_stack([np.where(node.dimensions, node.compute_bearings(positions), np.nan) for node in nodes])
