"""The covariates of the audit, such as age and sex: which field holds each, and its value for a person."""

import math
import re
import statistics
import unicodedata
from collections import Counter
from collections.abc import Sequence

from bench.corpus.subject_metadata import TABLE_FIELD_PREFIX
from bench.corpus.subjects import Corpus, Recording
from bench.scenario.errors import ScenarioError
from lab.errors import format_suggestion

DEFAULT_COVARIATE_WORDS = {
    "age": {"age", "ageyears", "alter", "âge", "edad", "età", "年龄"},
    "sex": {"sex", "gender", "geschlecht", "sexe", "sexo", "sesso", "性别"},
}
"""The words in a field's name that identify each default covariate."""
MAX_AGE_YEARS = 120


def parse_number(text: str) -> float | None:
    """Return `text` as a finite number, or None. Accepts a decimal comma."""
    try:
        value = float(unicodedata.normalize("NFKC", text).replace(",", "."))
    except ValueError:
        return None
    return value if math.isfinite(value) else None


def find_covariate_fields(corpus: Corpus, requested: Sequence[str]) -> dict[str, str]:
    """Return the field that holds each default or `requested` covariate. A recording's field precedes the table's."""
    recordings = corpus.recordings
    fields = sorted(recordings[0].fields, key=lambda name: (name.startswith(TABLE_FIELD_PREFIX), len(name)))
    covariate_fields = {}
    for covariate, words in DEFAULT_COVARIATE_WORDS.items():
        # Prefer the field with the most valid values: an age group is not a number, and only patients have an onset.
        ranks = {
            field: (
                not re.search("onset|diagnos", field),
                sum(bool(_filter_value(covariate, r.fields[field])) for r in recordings),
            )
            for field in fields
            if words & set(re.findall(r"[^\W\d_]+", field.lower()))
        }
        if ranks:
            covariate_fields[covariate] = max(ranks, key=ranks.__getitem__)
    for covariate in map(str.lower, requested):
        if matches := [
            field
            for field in fields
            if field.lower().removeprefix(TABLE_FIELD_PREFIX) == covariate.removeprefix(TABLE_FIELD_PREFIX)
        ]:
            covariate_fields[covariate] = matches[0]
        elif covariate not in covariate_fields:
            raise ScenarioError(
                ("audit", "fields"),
                f"the recordings have no field '{covariate}'; {format_suggestion(covariate, fields)}",
            )
    return covariate_fields


def compute_covariates(recordings: Sequence[Recording], fields: dict[str, str]) -> dict[str, str]:
    """Return the covariates of one person from their `recordings`. An unknown value is an empty string."""
    return {
        covariate: _aggregate_values([_filter_value(covariate, r.fields[field]) for r in recordings])
        for covariate, field in fields.items()
    }


def list_age_warnings(corpus: Corpus, fields: dict[str, str]) -> list[str]:
    """Return warnings about missing or inferred ages. Age predicts the label better than most voice methods do."""
    if "age" not in fields:
        has_table = any(name.startswith(TABLE_FIELD_PREFIX) for name in corpus.recordings[0].fields)
        return ["No column has 'age' in its name, so nothing is adjusted for age."] if has_table else []
    field = fields["age"]
    warnings = []
    if not re.fullmatch(r"age\W*(years\W*)?", field.removeprefix(TABLE_FIELD_PREFIX)):
        warnings.append(f"Ages are taken from '{field}'.")
    if unknown := [
        takes[0] for takes in corpus.subjects.values() if not compute_covariates(takes, {"age": field})["age"]
    ]:
        example = max(recording.fields[field] for recording in unknown)
        hint = f", such as '{example}'" if example else ""
        warnings.append(f"{len(unknown)} of the ages are missing or not numbers of years{hint}, and count as unknown.")
    return warnings


def _filter_value(covariate: str, text: str) -> str:
    """Return `text`, or an empty string for an invalid age. Tables mark an unknown age with -1, 0 or 999."""
    return text if covariate != "age" or 0 < (parse_number(text) or 0) <= MAX_AGE_YEARS else ""


def _aggregate_values(values: list[str]) -> str:
    """Return one value for a person: the mean if all known values are numbers, otherwise the mode."""
    known = [value.casefold() for value in values if value]
    numbers = [value for value in map(parse_number, known) if value is not None]
    if known and len(numbers) == len(known):
        return f"{statistics.fmean(numbers):g}"
    return Counter(known).most_common(1)[0][0] if known else ""
