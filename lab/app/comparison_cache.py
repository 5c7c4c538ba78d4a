"""Caches comparisons across page reruns, until the journal of either run changes."""

import streamlit as st

from lab import Notebook
from lab.regression.comparison import Comparison
from lab.regression.within_run import compare_within


def get_comparison(
    notebook: Notebook, run_a: str, run_b: str, between: str = "runs", partial: bool = False
) -> Comparison:
    """Return the comparison of `run_b` with `run_a`, or between the `algorithms` or `points` of `run_b`.

    All sessions share the cached result, so the caller must not modify it.
    """
    journals = (notebook.layout.get_journal_path(run).absolute() for run in (run_a, run_b))
    versions = [(str(path), path.stat().st_size, path.stat().st_mtime_ns) for path in journals]
    return _compute_comparison(notebook, run_a, run_b, between=between, partial=partial, versions=versions)


@st.cache_resource(max_entries=6, ttl="1h", show_spinner=False)
def _compute_comparison(
    _notebook: Notebook, run_a: str, run_b: str, between: str, partial: bool, versions: object
) -> Comparison:
    """Streamlit omits `_notebook` from the cache key because of its underscore; `versions` serves only as a key."""
    if between == "runs":
        return _notebook.compare(run_a, run_b, partial)
    return compare_within(_notebook.read_tables(run_b, with_summary=False), between)
