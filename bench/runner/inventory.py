"""The subjects of a plan's corpora, identified by the content of their recordings."""

from collections.abc import Sequence

from bench.corpus.digests import compute_file_digest
from bench.corpus.subjects import Corpus, load_corpus
from bench.runner.point import Point
from lab.notebook.records import Inventory


def build_inventories(points: Sequence[Point]) -> tuple[list[Inventory], list[int]]:
    """Return the distinct inventories of `points`, and each point's index into them."""
    inventories: list[Inventory] = []
    index_by_corpora: dict[tuple[int, str], int] = {}
    indices = []
    for point in points:
        interferers = point.audio_scenario and point.audio_scenario.interferers
        key = id(point.corpus), repr(interferers)
        if key not in index_by_corpora:
            inventory = {"subjects": _list_digests(point.corpus)}
            if interferers:
                inventory["interferers"] = _list_digests(load_corpus(interferers))
            index_by_corpora[key] = len(inventories)
            inventories.append(inventory)
        indices.append(index_by_corpora[key])
    return inventories, indices


def _list_digests(corpus: Corpus) -> dict[str, list[str]]:
    """Return each subject's recording digests. A generated subject has no files, and gets an empty list."""
    return {
        subject: [compute_file_digest(recording.path) for recording in recordings if recording.path.exists()]
        for subject, recordings in corpus.subjects.items()
    }
