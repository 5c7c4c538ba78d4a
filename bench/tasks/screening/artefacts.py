"""The audit's artefacts: the cohort's composition, a table of voice measures, and one example voice per group."""

import logging
import statistics
from collections import Counter
from dataclasses import astuple

import numpy as np

from bench.tasks.screening.algorithms.cepstral_classifiers.endpoints import find_voiced_spans
from bench.tasks.screening.algorithms.cepstral_classifiers.features import compute_feature_image
from bench.tasks.screening.algorithms.cepstral_classifiers.settings import FEATURES, FeatureSettings
from bench.tasks.screening.cohort import Participant
from bench.tasks.screening.covariates import parse_number
from bench.tasks.screening.io_types import Voice
from bench.tasks.screening.phonation.measures import measure
from bench.tasks.screening.trial_planning import ScreeningTrial
from lab.notebook import artefacts
from lab.notebook.records import Artefact

MEASURES = ("f0_hz", "jitter_percent", "shimmer_percent", "hnr_db", "cpps_db", "voiced_seconds", "clipped", "noisy")
GROUPS = {"patients": True, "controls": False}

log = logging.getLogger("speechrig")


def build_audit_artefacts(trial: ScreeningTrial, voices: list[list[Voice]]) -> list[Artefact]:
    """Return the artefacts of the trial `everyone`, and log a warning for unvoiced or clipped recordings."""
    people = trial.people
    names = [person.name for person in people]
    results = [(p.name, take, measure(take.read(take.rate), take.rate)) for p in people for take in p.takes]
    rows = [[name, take.name, take.vowel, *map(_format_cell, astuple(measures))] for name, take, measures in results]
    fault_lines = []
    for fault, faulty in (
        ("hold no voice", [take.name for _, take, measures in results if not measures.voiced]),
        ("are clipped", [take.name for _, take, measures in results if measures.clipped]),
    ):
        if faulty:
            log.warning(f"{len(faulty)} of the recordings {fault}, such as {faulty[0]}. They are used unchanged.")
            fault_lines.append(f"These recordings {fault}: {', '.join(faulty)}")
    outputs = [artefacts.build_table("voice measures", ["subject", "recording", "vowel", *MEASURES], rows, names)]
    duplicate_lines = [f"The same audio: {first} and {second}" for first, second in trial.duplicate_pairs]
    lines = [*_describe_cohort(people), *(duplicate_lines or ["No audio is filed under two people."]), *fault_lines]
    outputs.append(artefacts.build_text("audit", "\n".join(lines), names))
    for patient in GROUPS.values():
        index = next(index for index, person in enumerate(people) if person.patient == patient)
        outputs += _build_voice_artefacts(people[index], voices[index][0])
    return [artefacts.retain_always(artefact) for artefact in outputs]


def _format_cell(value: float | bool) -> float | bool | None:
    if isinstance(value, bool | np.bool_):
        return value
    return round(float(value), 3) if np.isfinite(value) else None


def _describe_cohort(people: list[Participant]) -> list[str]:
    """Return one line with the group sizes, and one per covariate with its distribution in each group."""
    groups = {name: [person for person in people if person.patient == label] for name, label in GROUPS.items()}
    lines = [", ".join(f"{len(members)} {name}" for name, members in groups.items())]
    for covariate in people[0].covariates:
        values = {
            name: [person.covariates.get(covariate, "") for person in members] for name, members in groups.items()
        }
        summaries = [f"{name} {_summarise_values(group_values)}" for name, group_values in values.items()]
        lines.append(f"{covariate}: {'; '.join(summaries)}")
    return lines


def _summarise_values(values: list[str]) -> str:
    numbers = [value for value in map(parse_number, values) if value is not None]
    if 2 * len(numbers) > len(values):
        return f"{statistics.fmean(numbers):.1f} (SD {statistics.pstdev(numbers):.1f})"
    return ", ".join(f"{count} {value or 'unknown'}" for value, count in Counter(values).most_common(6))


def _build_voice_artefacts(person: Participant, voice: Voice) -> list[Artefact]:
    """Return the envelope with its voiced spans, and the feature images, of one recording."""
    group_name = "a patient" if person.patient else "a control"
    samples, rate = voice.samples, voice.rate
    starts = np.linspace(0, len(samples), min(300, 50 * len(samples) // rate), endpoint=False).astype(int)
    peaks = np.maximum.reduceat(np.abs(samples), starts)
    spans = find_voiced_spans(samples, rate) / rate
    images = np.array(
        [compute_feature_image(samples, rate, name=name, settings=FeatureSettings())[:400].T for name in FEATURES]
    )
    images = (images - images.mean(axis=(1, 2), keepdims=True))[:, ::-1].repeat(5, axis=1)
    return [
        artefacts.build_curve(
            f"endpoints of {group_name}", "seconds", starts / rate, "peak", peaks, spans, [person.name]
        ),
        artefacts.build_image_grid(f"{', '.join(FEATURES)} of {group_name}", images, [person.name], column_count=1),
    ]
