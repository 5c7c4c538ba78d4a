"""Scoring new recordings with the models that a run stored."""

import json
import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from bench.interfaces.algorithm import FileScorer
from bench.plugins.pinned_code import PinnedCode
from bench.runner.algorithm_registry import find_algorithm
from bench.runner.task_registry import find_task
from bench.scenario.errors import validate_model
from lab.errors import UserError, format_suggestion
from lab.notebook.reader import Reader
from lab.notebook.tables import Row


def score_files(notebook: Reader, run: str, paths: Sequence[Path], algorithm: str | None = None) -> list[Row]:
    """Return a row for each model and file.

    A model that rejects any file gives no rows, and a warning. If every model does, that is a UserError.
    """
    models = notebook.sql(
        """SELECT a.*, label, task, algorithms, caution FROM artefacts a JOIN points USING (run, scenario, point)
        WHERE run = ? AND kind = 'model' ORDER BY a.rowid""",
        [run := notebook.resolve_run(run)],
    )
    if not models:
        reason = "its algorithms store none, or a subject that they learnt from has been erased since"
        raise UserError(f"run {run} holds no trained model: {reason}")
    if algorithm is not None and algorithm not in (names := {model["algorithm"] for model in models}):
        raise UserError(f"run {run} holds no model of '{algorithm}'; {format_suggestion(algorithm, names)}")
    for caution in dict.fromkeys(filter(None, (model["caution"] for model in models))):
        logging.getLogger("speechrig").warning(caution)
    rows: list[Row] = []
    rejections: dict[str, None] = {}
    for model in (model for model in models if algorithm in (None, model["algorithm"])):
        entry = next(c for c in json.loads(model["algorithms"]) if c["name"] == model["algorithm"])
        method = find_algorithm(find_task(model["task"]), model["task"], PinnedCode(entry["use"], entry["code"]))
        if not isinstance(method, FileScorer):
            raise UserError(f"{model['algorithm']} stored a model, but has no 'score_files' to apply it with")
        with np.load(notebook.get_artefact_path(model), allow_pickle=False) as stored:
            arrays = dict(stored)
        settings = validate_model(method.settings, entry["settings"])
        try:
            scores = method.score_files(arrays, settings, paths, json.loads(model["data"])["rate"])
        except UserError as error:
            rejections |= dict.fromkeys(str(error).splitlines())
            continue
        location = {key: model[key] for key in ("scenario", "label", "algorithm", "synthetic")}
        rows += [location | {"file": str(p), "score": float(s)} for p, s in zip(paths, scores, strict=True)]
    if rejections and not rows:
        raise UserError("\n".join(rejections))
    for rejection in rejections:
        logging.getLogger("speechrig").warning(f"Not scored by every model: {rejection}")
    return rows
