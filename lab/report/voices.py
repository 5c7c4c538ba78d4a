"""Which of a run's files may hold the voice or an image of a real person."""

from lab.notebook.tables import Row

AUDIO_KINDS = ("audio", "capture", "frames")
MICROPHONE_PATH_KINDS = ("hardware", "replayed")


def may_hold_real_person(artefact: Row, point: Row) -> bool:
    """Return whether a row of `artefacts` may hold a real person. `point` is its unredacted row of `points`."""
    if artefact["kind"] == "image":  # eigentongues of several people can show text from a scanner's screen
        return bool(artefact["subjects"]) and not point["synthetic"]
    return _has_audio(artefact, point) and not _has_only_synthetic_audio(point)


def _has_audio(artefact: Row, point: Row) -> bool:
    if artefact["kind"] != "transcript":
        return artefact["kind"] in AUDIO_KINDS
    # An algorithm that drives a device sends it the audio. A console's transcript is text.
    return any(entry["name"] == artefact["algorithm"] and entry.get("device") for entry in point["algorithms"])


def _has_only_synthetic_audio(point: Row) -> bool:
    """Check the other sources and the microphone too, because `synthetic` describes only the subjects."""
    settings = point["settings"]
    subjects = settings.get("subjects") or {}
    other_corpora = [settings[key] for key in ("interferers", "test_subjects") if settings.get(key)]
    has_other_corpus = any(corpus.get("corpus") != subjects.get("corpus") for corpus in other_corpora)
    has_noise_file = any(noise.get("path") for noise in settings.get("noise") or ())
    has_microphone = point["path_kind"] in MICROPHONE_PATH_KINDS
    return bool(point["synthetic"]) and not (has_other_corpus or has_noise_file or has_microphone)
