"""Recording one subject's takes of a list of prompts, from any Recorder."""

import itertools
import os
import re
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from typing import Protocol, TypeAlias

import filelock

from bench.corpus.recording.manifest import Manifest
from bench.corpus.recording.prompts import iterate_pending_takes
from lab.errors import UserError

COLUMNS = ("path", "subject", "label", "take", "prompt")

Printer: TypeAlias = Callable[[str], None]


class Recorder(Protocol):
    """A source of takes, such as a microphone or an ultrasound probe."""

    @property
    def suffix(self) -> str: ...

    @property
    def columns(self) -> tuple[str, ...]:
        """The names of the fault counters that `record` returns, which become manifest columns."""

    def __enter__(self) -> object: ...

    def __exit__(self, *exception: object) -> None: ...

    def record_take(self, path: Path, seconds: float | None, stop: threading.Event) -> dict[str, int]: ...


def record_script(
    recorder: Recorder,
    output_directory: Path,
    subject: str,
    script: list[tuple[str, str]],
    seconds: float | None,
    pause: float,
    print_message: Printer,
) -> None:
    """Record each (label, prompt) of `script` that the manifest in `output_directory` does not list yet.

    A take lasts `seconds`, and starts `pause` seconds after its prompt. If `seconds` is None, Enter starts and stops
    it.
    """
    output_directory.mkdir(parents=True, exist_ok=True)
    try:
        with filelock.FileLock(output_directory / ".capture.lock", blocking=False):
            manifest = Manifest(output_directory / "manifest.csv", COLUMNS + recorder.columns)
            pending = list(iterate_pending_takes(script, manifest.get_recorded_takes(subject)))
            if not pending:
                print_message(f"{output_directory} already has every take. For more, raise --takes.")
                return
            with recorder:
                _record_takes(
                    recorder,
                    manifest,
                    subject,
                    pending=pending,
                    seconds=seconds,
                    pause=pause,
                    print_message=print_message,
                )
    except filelock.Timeout:
        raise UserError(f"another capture is recording into {output_directory}") from None


def _record_takes(
    recorder: Recorder,
    manifest: Manifest,
    subject: str,
    pending: list[tuple[str, str, int]],
    seconds: float | None,
    pause: float,
    print_message: Printer,
) -> None:
    corpus = manifest.path.parent
    subject_directory = corpus / _sanitise_file_name(subject)
    subject_directory.mkdir(exist_ok=True)
    for number, (label, prompt, take) in enumerate(pending, 1):
        print_message(f"{number}/{len(pending)}, take {take}: {prompt}")
        if seconds:
            time.sleep(pause)
        else:
            _wait_for_enter("Press Enter to start.", print_message)
        path, partial_path = _find_unused_paths(
            subject_directory, f"{_sanitise_file_name(label)}_{take}", recorder.suffix
        )
        try:
            faults = _record_take(recorder, partial_path, seconds=seconds, print_message=print_message)
            partial_path.rename(path)
        finally:
            if partial_path.exists():
                print_message(f"The unfinished take is in {partial_path}, and not in the manifest.")
        row = (path.relative_to(corpus).as_posix(), subject, label, take, prompt)
        manifest.append_row(dict(zip(COLUMNS, row, strict=True)) | faults)
        print_message(
            ", ".join([f"Saved {path}", *(f"{name.replace('_', ' ')}: {count}" for name, count in faults.items())])
        )


def _record_take(recorder: Recorder, path: Path, seconds: float | None, print_message: Printer) -> dict[str, int]:
    """Record to `path` and return the fault counts. Uses a thread, so that Ctrl-C cannot interrupt a write."""
    stop = threading.Event()
    with ThreadPoolExecutor(1) as pool:
        try:
            future = pool.submit(recorder.record_take, path, seconds, stop)
            if seconds:
                print_message("Speak.")
                while wait([future], 0.1).not_done:  # on Windows, Ctrl-C cannot interrupt a wait without a timeout
                    pass
                return future.result()
            future.add_done_callback(
                lambda _: None if stop.is_set() else print_message("Recording stopped. Press Enter.")
            )
            _wait_for_enter("Speak, then press Enter.", print_message)
        finally:
            stop.set()
        return future.result()


def _wait_for_enter(message: str, print_message: Printer) -> None:
    print_message(message)
    try:
        input()
    except EOFError:
        raise UserError("standard input is closed, so Enter cannot start and stop takes; give --seconds") from None


def _sanitise_file_name(text: str) -> str:
    return re.sub(r"\W+", "-", text)[:40].strip("-") or "unnamed"


def _find_unused_paths(directory: Path, stem: str, suffix: str) -> tuple[Path, Path]:
    """Return two unused paths: one for the finished take, and one to write it to until then."""
    names = (f"{stem}{f'_{copy}' if copy > 1 else ''}{suffix}" for copy in itertools.count(1))
    pairs = ((directory / name, directory / f"{name}.partial") for name in names)
    return next(pair for pair in pairs if not any(map(os.path.lexists, pair)))
