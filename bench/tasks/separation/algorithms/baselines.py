"""Blind separation methods from pyroomacoustics, as baselines for comparison."""

from contextlib import suppress
from functools import partial

import numpy as np
import pyroomacoustics as pra

from bench.dsp.arrays import ComplexArray
from bench.dsp.stft import compute_istft, compute_stft
from bench.tasks.separation.algorithms.settings import AuxivaSettings, BaselineSettings, FastmnmfSettings, IlrmaSettings
from bench.tasks.separation.io_types import Mixture, Separated, count_stft_bytes
from lab.errors import UserError


def run_auxiva(mixture: Mixture, settings: AuxivaSettings) -> Separated:
    """Separate `mixture` by auxiliary-function independent vector analysis (AuxIVA)."""
    method = partial(pra.bss.auxiva, model=settings.model)
    return _run_baseline(method, mixture, settings=settings, default_count=mixture.talkers)


def run_ilrma(mixture: Mixture, settings: IlrmaSettings) -> Separated:
    """Separate `mixture` by independent low-rank matrix analysis (ILRMA)."""
    method = partial(pra.bss.ilrma, n_components=settings.components)
    return _run_baseline(method, mixture, settings=settings, default_count=mixture.talkers)


def run_fastmnmf2(mixture: Mixture, settings: FastmnmfSettings) -> Separated:
    """Separate `mixture` by fast multichannel non-negative matrix factorisation (FastMNMF2)."""
    method = partial(pra.bss.fastmnmf2, n_components=settings.components)
    return _run_baseline(method, mixture, settings=settings, default_count=max(len(mixture.nodes), mixture.talkers, 4))


def _select_distant_channels(mixture: Mixture, count: int) -> list[int]:
    """Return up to `count` microphones: the reference, then repeatedly the farthest from those already selected.

    The nodes' first microphones are selected before any others.
    """
    selected = [0]
    first_mics = [node.start for node in mixture.nodes]
    while len(selected) < min(count, len(mixture.mics)):
        pool = first_mics if len(selected) < len(first_mics) else range(len(mixture.mics))
        candidates = [mic for mic in pool if mic not in selected]
        distances = np.linalg.norm(mixture.mics[candidates, None] - mixture.mics[selected], axis=2).min(axis=1)
        selected.append(candidates[distances.argmax()])
    return selected


def _run_baseline(
    method: partial[ComplexArray], mixture: Mixture, *, settings: BaselineSettings, default_count: int
) -> Separated:
    """Apply `method` to `settings.channels` or, if that is unset, to `default_count` distant channels."""
    channels = sorted(settings.channels or _select_distant_channels(mixture, default_count))
    spectra = compute_stft(mixture.audio[channels], settings.get_stft_size(mixture)).transpose(2, 0, 1).astype(complex)
    separated = None
    with suppress(np.linalg.LinAlgError), np.errstate(all="ignore"):
        separated = method(spectra, n_src=mixture.talkers, n_iter=settings.iterations)
    if separated is None or not np.isfinite(separated).all():
        causes = "a silent or duplicated channel, an empty frequency band, or too few frames"
        advice = "try other 'channels', a lower 'rate' or fewer 'iterations'"
        raise UserError(f"{method.func.__name__} diverged on channels {channels} (possible causes: {causes}); {advice}")
    remote_count = sum(channel >= mixture.nodes[0].stop for channel in channels)
    bytes_per_node = count_stft_bytes(len(channels), *spectra.shape[1::-1]) / len(mixture.nodes) if remote_count else 0
    return Separated(compute_istft(separated.transpose(1, 2, 0), mixture.audio.shape[1]), bytes_per_node)
