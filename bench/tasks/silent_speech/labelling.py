"""Read each capture's labels from a label file, a manifest column or the capture's prompt."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from bench.corpus.subjects import reject_confusable_names
from bench.scenario.errors import ScenarioError
from bench.tasks.silent_speech.io_types import SILENCE
from bench.tasks.silent_speech.schema import Labels
from bench.tasks.silent_speech.sources import Annotation
from devices.ultrasound.capture import Segment
from devices.ultrasound.labels import find_label_file, read_labels, read_mlf
from devices.ultrasound.text import read_text
from lab.errors import UserError

MAX_DISTINCT_LABELS = 1000

_PUNCTUATION = '.,;:!?"()“”„«»…。、\uff0c\uff01\uff1f'
# Between a word and its phones, HTK has an output symbol, and Kaldi and the Montreal aligner have probabilities.
_LEXICON_ENTRY = re.compile(r"\s*(\S+)\s+(?:\[\S*\]\s+)?(?:(?:\d+\.\d+|\d(?:\.\d+)?e-\d+|1(?=\t))\s+)*(\S.*)")


@dataclass(frozen=True)
class CaptureMetadata:
    path: Path
    fields: dict[str, str]
    prompt: str | None


def read_annotations(captures: Sequence[CaptureMetadata], settings: Labels, directory: Path) -> list[Annotation]:
    """Return the annotation of each capture. File names in `settings` are relative to the corpus `directory`."""
    source = settings.source or _infer_label_source(captures, settings)
    lexicon = _read_lexicon(_resolve_path(directory, settings.lexicon)) if settings.lexicon else None
    if source == "files":
        label_lists = _read_label_files(captures, settings, directory)
    else:
        texts = [
            _clean_prompt(capture) if source == "prompt" else capture.fields.get(source, "") for capture in captures
        ]
        if "" in texts:
            raise UserError(f"{captures[texts.index('')].path} has no {source}; add one, or exclude the capture")
        if source == "label" and lexicon is not None:
            raise ScenarioError(
                ("lexicon",),
                "does not apply to the 'label' field, which is one class; to map words to phones, use 'transcript'",
            )
        if source == "label" or (source == "prompt" and lexicon is None):
            reject_confusable_names(set(texts), source)
            return list(texts)
        label_lists = [text.split() for text in texts]
    silence_labels = {"", SILENCE, *(name.casefold() for name in settings.silence)}
    annotations: list[Annotation] = [
        _convert_to_phones(path=capture.path, labels=labels, silence_labels=silence_labels, lexicon=lexicon)
        for capture, labels in zip(captures, label_lists, strict=True)
    ]
    distinct = {phone.label if isinstance(phone, Segment) else phone for phones in annotations for phone in phones}
    if len(distinct) > MAX_DISTINCT_LABELS:
        raise UserError(
            f"expected at most {MAX_DISTINCT_LABELS} distinct labels, got {len(distinct)}; "
            "if they are words, set 'labels.lexicon' to map them to phones"
        )
    return annotations


def _resolve_path(directory: Path, name: str) -> Path:
    return directory / name.replace("\\", "/")


def _infer_label_source(captures: Sequence[CaptureMetadata], settings: Labels) -> str:
    """Return the default of `labels.from` for these captures."""

    def has_field(field: str) -> bool:
        return any(capture.fields.get(field) for capture in captures)

    if settings.mlf or settings.tier or has_field("labels"):
        return "files"
    if has_field("label"):
        return "label"
    has_sidecar = [find_label_file(capture.path) is not None for capture in captures]
    if all(has_sidecar) or (any(has_sidecar) and not has_field("transcript")):
        return "files"
    if has_field("transcript"):
        return "transcript"
    hint = "; 'labels: {from: prompt}' uses their prompts" if captures[0].prompt else ""
    raise UserError(f"the captures have no 'label' or 'transcript' field, and no label files beside them{hint}")


def _clean_prompt(capture: CaptureMetadata) -> str:
    """Return the prompt without a leading list number or a final full stop."""
    words = " ".join(unicodedata.normalize("NFC", capture.prompt or "").split())
    return re.sub(r"^\d+ ", "", words).rstrip(" .")


def _read_label_files(
    captures: Sequence[CaptureMetadata], settings: Labels, directory: Path
) -> list[list[Segment] | list[str]]:
    if settings.mlf:
        mlf_labels = read_mlf(_resolve_path(directory, settings.mlf))
        stems = [capture.path.stem for capture in captures]
        if len(set(stems)) < len(stems):
            duplicate = max(stems, key=stems.count)
            raise ScenarioError(("mlf",), f"requires unique capture file names, got '{duplicate}' more than once")
        if missing := [stem for stem in stems if stem not in mlf_labels]:
            raise ScenarioError(
                ("mlf",),
                f"has no entry for {len(missing)} of the captures, such as '{missing[0]}'; add or exclude them",
            )
        return [mlf_labels[stem] for stem in stems]
    label_lists = []
    for capture in captures:
        file = (
            _resolve_path(directory, capture.fields["labels"])
            if capture.fields.get("labels")
            else find_label_file(capture.path)
        )
        if file is None:
            raise UserError(f"{capture.path} has no label file beside it; add one, or exclude the capture")
        label_lists.append(read_labels(file, settings.tier))
    return label_lists


def _normalise_word(word: str) -> str:
    return unicodedata.normalize("NFC", word).replace("\u2019", "'").strip(_PUNCTUATION).casefold()


def _read_lexicon(path: Path) -> dict[str, list[str]]:
    """Return the first pronunciation of each word, by normalised word."""
    lines = (line.partition(" # ")[0] for line in read_text(path).splitlines() if not line.startswith((";;;", "#")))
    entries = [entry for line in lines if (entry := _LEXICON_ENTRY.match(unicodedata.normalize("NFC", line)))]
    if not entries:
        raise ScenarioError(("lexicon",), f"{path} should have a word, a space and its phones on each line")
    return {_normalise_word(entry[1]): entry[2].split() for entry in reversed(entries)}


def _convert_to_phones(
    path: Path, labels: list[Segment] | list[str], silence_labels: set[str], lexicon: dict[str, list[str]] | None
) -> tuple[Segment, ...] | tuple[str, ...]:
    """Return the normalised labels of a capture: segments if they have times and no `lexicon` applies, else phones."""
    names = [
        unicodedata.normalize("NFC", (label.label if isinstance(label, Segment) else label).strip()) for label in labels
    ]
    names = [SILENCE if name.casefold() in silence_labels else name for name in names]
    speech_labels = [name for name in names if name != SILENCE]
    if not speech_labels:
        raise UserError(f"the labels of {path} are all silence; label it, or exclude the capture")
    if lexicon is not None:
        words = [word for name in speech_labels for word in map(_normalise_word, name.split()) if word]
        if unknown := [word for word in words if word not in lexicon]:
            raise ScenarioError(("lexicon",), f"has no entry for '{unknown[0]}', which {path} uses; add the word")
        return tuple(phone for word in words for phone in lexicon[word] if phone.casefold() not in silence_labels)
    segments = [
        replace(segment, label=name)
        for segment, name in zip(labels, names, strict=True)
        if isinstance(segment, Segment)
    ]
    return tuple(segments or speech_labels)  # type: ignore[return-value]
