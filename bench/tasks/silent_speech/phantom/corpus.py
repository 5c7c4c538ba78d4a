"""Write the phantom to a directory, with the layout of a real corpus."""

import csv
from pathlib import Path

from praatio.textgrid import IntervalTier, Textgrid
from praatio.utilities.constants import Interval

from bench.tasks.silent_speech.io_types import SILENCE
from bench.tasks.silent_speech.phantom.rendering import render_utterance
from bench.tasks.silent_speech.phantom.script import Utterance, generate_utterances
from bench.tasks.silent_speech.phantom.settings import Phantom
from devices.ultrasound.video import write_video
from lab.errors import UserError

_SYNTHETIC_MARKER = """# Synthetic ultrasound

Nobody was scanned. The tongue phantom of speechrig made these recordings, with the settings below. This file marks
every result from this corpus as synthetic.

    {settings}
"""


def write_corpus(settings: Phantom, folder: Path) -> None:
    """Write an MP4 for each utterance, a TextGrid for each sentence, and finally `manifest.csv`.

    `folder` must be a new or empty directory.
    """
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UserError(f"{folder} is not an empty directory; choose a new one")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "SYNTHETIC.md").write_text(
        _SYNTHETIC_MARKER.format(settings=settings.model_dump_json()), encoding="utf-8"
    )
    rows = []
    for utterance in generate_utterances(settings):
        path = folder / f"{utterance.name}.mp4"
        write_video(path, render_utterance(settings, utterance))
        row = {"path": path.name, **utterance.fields}
        if settings.sentences:
            _write_textgrid(path.with_suffix(".TextGrid"), utterance)
            row["transcript"] = " ".join(s.label for s in utterance.segments if s.label != SILENCE)
        rows.append(row)
    with (folder / "manifest.csv").open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)


def _write_textgrid(path: Path, utterance: Utterance) -> None:
    grid = Textgrid()
    grid.addTier(IntervalTier("phones", [Interval(s.start, s.end, s.label) for s in utterance.segments]))
    grid.save(str(path), format="long_textgrid", includeBlankSpaces=True)
