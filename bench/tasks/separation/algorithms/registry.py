"""The built-in algorithms, and the constraints that each puts on a scenario."""

from typing import Any

import numpy as np

from bench.interfaces.algorithm import BuiltInAlgorithm, LazyFunction
from bench.scenario.fields import Settings
from bench.scenario.geometry import compute_mic_positions
from bench.scenario.schema import AudioScenario
from bench.tasks.separation.algorithms import settings as models
from bench.tasks.separation.association import MAX_GROUPINGS, count_groupings
from bench.tasks.separation.bearings import build_apertures
from bench.tasks.separation.io_types import Mixture, Separated
from bench.tasks.separation.recordings import NO_TRUTH_MESSAGE
from bench.tasks.separation.schema import SeparationScenario


class SeparationAlgorithm(BuiltInAlgorithm):
    def check_compatibility(self, scenario: AudioScenario, settings: Any) -> str | None:
        if isinstance(scenario, SeparationScenario) and scenario.recordings and self.is_oracle(settings):
            return NO_TRUTH_MESSAGE
        return super().check_compatibility(scenario, settings)


def _repeat_reference_channel(mixture: Mixture, settings: object) -> Separated:
    return Separated(np.tile(mixture.audio[0], (mixture.talkers, 1)), bytes_per_node=0)


def _check_bearing_constraints(scenario: AudioScenario, settings: models.SelfClusteringSettings) -> str | None:
    """Return why `dcgmm` cannot run on `scenario`, or None if it can."""
    array_count = sum(
        build_apertures(compute_mic_positions(node), (slice(None),))[0].dimensions > 0 for node in scenario.nodes
    )
    if not array_count:
        return "it is initialised from DOAs, so it needs a node whose microphones are apart horizontally"
    if settings.association == "exhaustive" and count_groupings(len(scenario.speakers), array_count) > MAX_GROUPINGS:
        return f"exhaustive association would evaluate over {MAX_GROUPINGS:,} groupings; use 'association: 3-step'"
    return None


def _check_channel_constraints(scenario: AudioScenario, settings: models.BaselineSettings) -> str | None:
    """Return why a baseline cannot run on the microphones of `scenario`, or None if it can."""
    mic_count = sum(len(compute_mic_positions(node)) for node in scenario.nodes)
    talker_count = len(scenario.speakers)
    channels = settings.channels
    if channels and (0 not in channels or max(channels) >= mic_count or len(set(channels)) < len(channels)):
        return f"'channels' must be different microphones from 0 to {mic_count - 1} that include 0, got {channels}"
    if isinstance(settings, models.IlrmaSettings) and channels and len(channels) != talker_count:
        return f"it needs exactly one channel for each of the {talker_count} talkers, got {len(channels)}"
    if not isinstance(settings, models.FastmnmfSettings) and len(channels or range(mic_count)) < talker_count:
        return f"it needs a microphone for each of the {talker_count} talkers, got {len(channels or range(mic_count))}"
    return None


def _declare_algorithm(name: str, function: str, settings: type[Settings], **options: Any) -> SeparationAlgorithm:
    return SeparationAlgorithm(name, LazyFunction(f"{__package__}.{function}"), settings, **options)


ALGORITHMS = (
    SeparationAlgorithm("mixture", _repeat_reference_channel),
    _declare_algorithm("cgmm-oracle", "cgmm_algorithms:run_cgmm_oracle", models.CgmmSettings, oracle=True),
    _declare_algorithm("dcgmm-oracle", "cgmm_algorithms:run_dcgmm_oracle", models.DcgmmSettings, oracle=True),
    _declare_algorithm(
        "dcgmm",
        "cgmm_algorithms:run_dcgmm",
        models.SelfClusteringSettings,
        oracle=lambda settings: settings.doa_error is not None,
        constraint=_check_bearing_constraints,
    ),
    _declare_algorithm("dcgmm-iva", "dcgmm_iva.method:run_dcgmm_iva", models.BlindSettings),
    _declare_algorithm("auxiva", "baselines:run_auxiva", models.AuxivaSettings, constraint=_check_channel_constraints),
    _declare_algorithm("ilrma", "baselines:run_ilrma", models.IlrmaSettings, constraint=_check_channel_constraints),
    _declare_algorithm(
        "fastmnmf2", "baselines:run_fastmnmf2", models.FastmnmfSettings, constraint=_check_channel_constraints
    ),
)
