"""Which baselines survive a merge, and which runs survive a prune."""

from lab import Notebook
from lab.notebook.journal import encode_records
from lab.notebook.layout import NOTES
from lab.notebook.merging import merge_notebooks
from lab.notebook.notes import read_notes, set_baseline
from lab.notebook.pruning import prune_runs
from tests.lab.notebook.studies import Study, write_study

STUDY = Study("/data/clinic", {"anna": "voice-1"})


def get_baselines(layout):
    with Notebook(layout.root) as notebook:
        return notebook.get_baselines()


def test_repeated_merges_in_both_directions_keep_each_notebooks_baseline(local, remote, caplog):
    local_run = write_study(local, STUDY)
    remote_run = write_study(remote, STUDY)
    set_baseline(local, "nightly", local_run)
    set_baseline(remote, "nightly", remote_run)
    set_baseline(remote, "release", remote_run)
    for _ in range(2):
        caplog.clear()
        merge_notebooks(local, remote)
        assert [f"'nightly' stays run {local_run}" in message for message in caplog.messages] == [True]
        merge_notebooks(remote, local)
        assert get_baselines(local) == {"nightly": local_run, "release": remote_run}
        assert get_baselines(remote) == {"nightly": remote_run, "release": remote_run}


def test_removal_of_a_baseline_stays_in_its_notebook(local, remote, caplog):
    run = write_study(local, STUDY)
    set_baseline(local, "nightly", run)
    merge_notebooks(remote, local)
    set_baseline(remote, "nightly", None)
    merge_notebooks(local, remote)
    assert "was removed" in caplog.text
    merge_notebooks(remote, local)
    assert (get_baselines(local), get_baselines(remote)) == ({"nightly": run}, {})


def test_baseline_from_a_rig_with_a_fast_clock_can_be_moved(local, remote):
    set_baseline(remote, "nightly", write_study(remote, STUDY))
    remote.get_journal_path(NOTES).write_bytes(
        encode_records([read_notes(remote)[0] | {"at": "2999-01-01T00:00:00+00:00"}])
    )
    merge_notebooks(local, remote)
    set_baseline(local, "nightly", run := write_study(local, STUDY))
    merge_notebooks(local, remote)
    assert get_baselines(local) == {"nightly": run}


def test_prune_keeps_the_last_passing_run_and_supplements_transitively(local):
    obsolete = write_study(local, STUDY)
    first = write_study(local, STUDY, status="failed")
    second = write_study(local, STUDY, status="failed", options={"supplements": [first]})
    write_study(local, STUDY, options={"supplements": [second]})
    regressed = write_study(local, STUDY, status="regressed", options={"supplements": [obsolete]})
    write_study(local, STUDY, status="error")
    assert prune_runs(local, keep=1, days=0) == [obsolete, regressed]
    assert len(local.list_runs()) == 4
