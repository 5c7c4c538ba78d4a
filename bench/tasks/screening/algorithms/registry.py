"""The built-in algorithms. A trained one is a module with the functions `fit_model` and `score_people`."""

import importlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from bench.interfaces.algorithm import BuiltInAlgorithm, LazyFunction
from bench.scenario.fields import Settings
from bench.tasks.screening.algorithms.cepstral_classifiers.settings import CLASSIFIERS, FEATURES, SETTINGS
from bench.tasks.screening.io_types import Arrays, ScreeningOutput, Study
from bench.tasks.screening.schema import CovariateSettings

RECOMMENDED = "voice-ensemble"
DEFAULT_ALGORITHMS = ("mfcc-svm", "hmfcwc-svm", "hmfcwc-wdfcnn", RECOMMENDED)
CEPSTRAL_PACKAGE = f"{__package__}.cepstral_classifiers"


@dataclass(frozen=True, kw_only=True)
class TrainedAlgorithm(BuiltInAlgorithm):
    """A built-in algorithm whose model is stored, so that it can score new files later."""

    module: str

    def score_files(self, arrays: Arrays, settings: Any, paths: Sequence[Path], rate: int) -> Sequence[float]:
        """Return a score from 0 to 1 for each of `paths`, from the stored model `arrays`, analysed at `rate`."""
        from bench.tasks.screening.inference import get_supported_rates, read_voices

        method = importlib.import_module(self.module)
        training_rates = arrays.get("file_rates", np.array([rate])).tolist()
        supported_rates = get_supported_rates(training_rates, rate, getattr(method, "FEATURE_RATE", None))
        voices = read_voices(paths, rate, supported_rates=supported_rates, name=self.name)
        return [method.score_people(self.name, arrays, [[voice]], settings)[0] for voice in voices]


class CovariateAlgorithm(BuiltInAlgorithm):
    """A control that is given covariates in place of voices, to show what those alone would score."""


def _train_and_score(name: str, module: str, study: Study, settings: Any) -> ScreeningOutput:
    method = importlib.import_module(module)
    model = method.fit_model(name, study, settings)
    return ScreeningOutput(
        method.score_people(name, model.arrays, study.tests, settings) if study.tests else np.zeros(0), model
    )


def _declare_trained(name: str, module: str, settings: type[Settings], trainer: str) -> TrainedAlgorithm:
    """Return the algorithm that `module` implements. `trainer` is the slow import that its `fit_model` needs."""
    function = partial(_train_and_score, name, module)
    return TrainedAlgorithm(name, function, settings, slow_imports=(module, trainer), module=module)


ALGORITHMS = (
    *(
        _declare_trained(
            name=f"{features}-{classifier}",
            module=f"{CEPSTRAL_PACKAGE}.method",
            settings=SETTINGS[classifier],
            trainer="sklearn.svm" if classifier == "svm" else f"{CEPSTRAL_PACKAGE}.networks",
        )
        for features in FEATURES
        for classifier in CLASSIFIERS
    ),
    _declare_trained(
        name=RECOMMENDED,
        module=f"{__package__}.voice_ensemble.method",
        settings=Settings,
        trainer="sklearn.linear_model",
    ),
    CovariateAlgorithm("alone", LazyFunction(f"{__package__}.covariate_baseline:score_covariate"), CovariateSettings),
)
