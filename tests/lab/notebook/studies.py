"""Fake corpora, and runs of them written as the runner writes them."""

import contextlib
import json
import platform
from dataclasses import dataclass, field

from lab.notebook import artefacts
from lab.notebook.erasure.admission import reject_erased_subjects
from lab.notebook.erasure.identity import hash_text
from lab.notebook.journal import encode_records, generate_run_id, read_records
from lab.notebook.records import Result, Score
from lab.notebook.writer import RunWriter
from tests.lab.regression.nights import PROVENANCE, build_point_record


@dataclass(frozen=True)
class Study:
    directory: str
    voices: dict[str, str]
    """For each subject's name, the text that replaces their audio."""
    host: str = field(default_factory=platform.node)

    def list_digests(self):
        return {name: [hash_text(f"{voice} {n}")[:20] for n in (1, 2)] for name, voice in self.voices.items()}

    def get_settings(self):
        return {"corpus": self.directory, "only": {}, "exclude": {}}


def write_study(layout, study, *, scenario="suite", interferers=None, status="passed", options=None, **changes):
    """Write a `commands` run with a trial for each subject, and return its id. `changes` update the point."""
    settings = {"subjects": study.get_settings(), "interferers": interferers and interferers.get_settings()}
    point_record = build_point_record((1, len(study.voices), 1), scenario=scenario)
    point_record |= {"task": "commands", "settings": settings, "inventory": 0} | changes
    inventory = {"subjects": study.list_digests()}
    if interferers:
        inventory["interferers"] = interferers.list_digests()
    reject_erased_subjects(layout, [point_record], [inventory])
    with contextlib.closing(RunWriter(layout, generate_run_id())) as writer:
        writer.write_start(PROVENANCE | {"host": study.host}, options or {}, [point_record], [inventory])
        for name, voice in study.voices.items():
            others = interferers.voices if interferers else {}
            content = " ".join([voice, *others.values()]).encode()
            audio = artefacts.retain_always(artefacts.build_audio("word", content, [name, *others]))
            score = Score("m0", 1, name, name, fields={"voice": voice})
            writer.write_result(0, name, Result("a0", "ok", None, 1, [score], [audio]))
        writer.write_end(status, [])
    return writer.run


def convert_to_format_1(layout, run):
    start, *records = read_records(layout, run)[0]
    del start["format"], start["inventories"], start["points"][0]["inventory"]
    layout.get_journal_path(run).write_bytes(encode_records([start, *records]))
    layout.marker.write_text(json.dumps({"format": 1}))


def list_voices(layout, run=None):
    """Return the voice of every score in a run, or in the notebook."""
    records = (record for name in ([run] if run else layout.list_runs()) for record in read_records(layout, name)[0])
    return sorted(score["fields"]["voice"] for record in records for score in record.get("scores", ()))


def read_files(layout):
    """Return the content of every file except the locks, by path."""
    return {path: path.read_bytes() for path in layout.root.rglob("*") if path.is_file() and path.suffix != ".lock"}


def contains_text(layout, text):
    return any(text.encode() in content for content in read_files(layout).values())
