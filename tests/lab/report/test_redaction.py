import contextlib
import copy
import csv
import gzip
import json
import shlex
from dataclasses import replace

import pytest

from bench.scenario.load import format_point_label
from lab import Notebook
from lab.notebook import artefacts
from lab.notebook.layout import NotebookLayout
from lab.notebook.records import Artefact, Result, Score
from lab.notebook.writer import RunWriter
from lab.report.redaction import redact_causes, redact_results
from lab.report.sensitive_keys import is_secret_key
from lab.report.text_redaction import redact_command, redact_text
from tests.lab.regression.nights import PROVENANCE, build_point_record

SECRET = "hunter"
"""Every secret of these tests contains this, as every subject's name contains `anon`."""


def build_point(values, settings=None, name=None, **overrides):
    swept = {"values": values, "swept": values, "name": name, "label": format_point_label(values, name)}
    return build_point_record((1, 2, 1)) | swept | {"settings": {"seed": 1} | (settings or {})} | overrides


def write_run(directory, run, points, error=None, command="", trial_name="fold {}", trial_artefacts=()):
    notebook = NotebookLayout(directory / "notebook")
    notebook.create_directories()
    with contextlib.closing(RunWriter(notebook, run)) as writer:
        writer.write_start(PROVENANCE | {"command": command}, {}, points)
        for index in range(len(points)):
            for subject in ("anon01", "anon02"):
                scores = [Score("m0", index, subject, subject)]
                result = (
                    Result("a0", "error", error)
                    if error
                    else Result("a0", "ok", None, 1, scores, list(trial_artefacts))
                )
                writer.write_result(index, trial_name.format(subject if "{0}" in trial_name else subject[-1]), result)
        writer.write_end("error" if error else "passed", [])


def write_outputs(directory, run, against=None, personal=False):
    """Write every report and the export. Return their paths and contents as one string."""
    output = directory / "output"
    with Notebook(directory / "notebook") as notebook:
        notebook.export(run, output, personal)
        for suffix in ("html", "md", "xml"):
            notebook.report(run, output / f"report.{suffix}", against)
    files = [path for path in output.rglob("*") if path.is_file()]
    contents = [gzip.decompress(f.read_bytes()) if f.suffix == ".gz" else f.read_bytes() for f in files]
    return "\n".join([*(str(file.relative_to(output)) for file in files), *(text.decode() for text in contents)])


def read_csv(path):
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def nest_value(key, value):
    for part in reversed(key.split(".")):
        value = {part: value}
    return value


SECRET_SETTINGS = [
    ("devices.remote.flash", "upload -p hunter{} image.bin"),
    ("devices.remote.flash.command", "upload hunter{}"),
    ("devices.remote.port", "rfc2217://admin:hunter{}/@x@rig:2217"),
    ("devices.remote.port", "socket://rig:2217?token=hunter{}"),
    ("devices.board.send", "login hunter{}\n"),
    ("devices.board.reset", "reboot hunter{}\n"),
    ("nodes.0.device.flash", "upload hunter{}"),
    ("nodes.0.device.start", "auth hunter{}"),
    ("algorithms.a0.api_key", "hunter{}"),
    ("algorithms.a0.build", "make TOKEN=hunter{}"),
    ("metrics.0.build", "make TOKEN=hunter{}"),
    ("task.build", "make TOKEN=hunter{}"),
    ("frontend.service.accessToken", "hunter{}"),
]


@pytest.mark.parametrize(("key", "template"), SECRET_SETTINGS)
@pytest.mark.parametrize("sweeps_whole_mapping", [False, True])
def test_swept_secret_reaches_no_output_and_points_stay_distinct(tmp_path, key, template, sweeps_whole_mapping):
    root, _, rest = key.partition(".")
    for run, numbers in (("old", (1, 2, 3)), ("new", (1, 2))):
        values = [template.format(number) for number in numbers]
        swept = [{root: nest_value(rest, value)} if sweeps_whole_mapping else {key: value} for value in values]
        command = shlex.join(["speechrig", "run", "a.yaml", "--set", f"{key}={values[0]}", f"--set=sweep={swept}"])
        points = [build_point(sweep) for sweep in swept]
        write_run(tmp_path, run, points, error=f"rejected {values[0]!r}" if run == "new" else None, command=command)
    assert SECRET not in write_outputs(tmp_path, "new", against="old", personal=True)
    points = read_csv(tmp_path / "output/points.csv")
    assert len({row["point"] for row in points}) == len({row["label"] for row in points}) == 2
    assert {row["point"] for row in read_csv(tmp_path / "output/trials.csv")} == {row["point"] for row in points}


def test_changed_secret_is_named_under_what_differs_without_its_values(tmp_path):
    for number, run in enumerate(("old", "new")):
        settings = {"devices": {"remote": {"flash": {"command": f"upload hunter{number}"}, "baud": 9600 + number}}}
        only_point = build_point({}, settings)
        only_point["algorithms"][0]["settings"] = {"password": f"hunter{number}", "gain": number}
        write_run(tmp_path, run, [only_point])
    assert SECRET not in write_outputs(tmp_path, "new", against="old")
    with Notebook(tmp_path / "notebook") as notebook:
        tables, comparison = notebook.read_tables("new"), notebook.compare("old", "new")
    originals = copy.deepcopy((tables, comparison.causes))
    causes = {row["what"]: (row["a"], row["b"]) for row in redact_results(tables, comparison)[1].causes}
    assert causes["devices.remote.baud"] == (9600, 9601)
    assert causes["algorithms.a0.gain"] == (0, 1)
    assert len({*causes["devices.remote.flash.command"], *causes["algorithms.a0.password"]}) == 4
    assert SECRET not in repr(redact_causes(comparison).causes)
    assert (tables, comparison.causes) == originals


@pytest.mark.parametrize(
    "error",
    [
        "device 'remote': the flash command failed: Command '['upload', 'hunter2']' timed out after 600 seconds",
        "device 'remote': the flash command exited with 1: connecting\nlogin aHVudGVy hunter2 refused",
        "device 'remote': socket://me:hunter2@rig:1 cannot be opened: Could not open port socket://me:hunter2@rig:1",
    ],
)
def test_stored_device_error_is_redacted_in_tables_verdicts_and_transcripts(tmp_path, error):
    write_run(
        tmp_path,
        "old",
        [build_point({})],
        trial_artefacts=[artefacts.build_transcript("t", f"  0.100000 # {error}\n", ())],
    )
    write_run(tmp_path, "new", [build_point({})], error=error)
    published = write_outputs(tmp_path, "new", against="old")
    assert SECRET not in published and "device 'remote'" in published
    (tmp_path / "output").rename(tmp_path / "first")
    published = write_outputs(tmp_path, "old")
    assert SECRET not in published and "0.100000 # device 'remote'" in published


def test_console_text_is_removed_from_exported_transcripts_and_captures(tmp_path, caplog):
    sent = b"login hunter2\n".hex()
    lines = f"  0.100000 > {sent}\n  0.200000 < {sent}\n  0.200000 # login hunter2\n  0.300000 # cmd=3\n"
    trial_artefacts = [
        artefacts.build_transcript("transcript", lines, ()),
        Artefact("capture", "capture", content=b"login hunter2", suffix=".npz", always_retained=True),
    ]
    write_run(
        tmp_path,
        "run",
        [build_point({}, {"devices": {"board": {"send": "login hunter2\n"}}})],
        trial_artefacts=trial_artefacts,
    )
    published = write_outputs(tmp_path, "run", personal=True)
    assert SECRET not in published and SECRET.encode().hex() not in published
    assert "# cmd=3" in published
    assert "Left out 2 capture files" in caplog.text


@pytest.mark.parametrize(
    "build_values",
    [
        lambda name: {"subjects.exclude.subject": name},
        lambda name: {"subjects.only": {"subject": [name, "anon09"]}},
        lambda name: {"subjects": {"corpus": "voices", "exclude": {"table.ID": name}}},
        lambda name: {"interferers.only.subject": name, "seed": 2},
        lambda name: {"test_subjects.exclude.subject.0": name},
    ],
)
@pytest.mark.parametrize("is_named", [False, True])
def test_swept_subject_reaches_no_output_of_a_private_task(tmp_path, build_values, is_named):
    curve = artefacts.retain_always(Artefact("image", "pooled", content=b"pooled", suffix=".png"))
    for run, names in (("old", ("anon03", "anon04", "anon05")), ("new", ("anon03", "anon04"))):
        points = [build_point(build_values(n), name=f"without {n}" if is_named else None, private=True) for n in names]
        overrides = [f"--set={key}={json.dumps(value)}" for key, value in build_values(names[0]).items()]
        write_run(tmp_path, run, points, command=shlex.join(["speechrig", "run", *overrides]), trial_artefacts=[curve])
    assert "anon" not in write_outputs(tmp_path, "new", against="old")
    summary = read_csv(tmp_path / "output/summary.csv")
    assert len({row["point"] for row in summary}) == len({row["label"] for row in summary}) == 2
    assert len(list((tmp_path / "output/suite").iterdir())) == 2


@pytest.mark.parametrize("field", ["subject", "table.ID"])
def test_private_errors_warnings_and_fold_names_reach_no_output(tmp_path, field):
    for run, error in (("old", None), ("new", "PD/anon01_a.wav is too short")):
        settings = {"folds": {"by": field}, "interferers": {"only": {"subject": [f"anon-{run}"]}}}
        points = [build_point({}, settings, private=True, warnings=["The table lacks 'anon07'."])]
        write_run(tmp_path, run, points, error=error, trial_name=f"{field} {{0}}")
    published = write_outputs(tmp_path, "new", against="old")
    assert "anon" not in published
    assert "interferers.only.subject" in published and "warnings about its data (1)" in published
    assert len({row["trial"] for row in read_csv(tmp_path / "output/trials.csv")}) == 2


@pytest.mark.parametrize(
    "detail",
    ["2 trials now fail, such as subject anon01: cannot read the recording PD/anon07", "no result for subject anon02"],
)
def test_verdict_detail_of_a_private_task_quotes_no_trial_or_error(tmp_path, detail):
    for run, error in (("old", None), ("new", "cannot read the recording PD/anon07_a.wav")):
        write_run(tmp_path, run, [build_point({}, private=True)], error=error, trial_name="subject {0}")
    with Notebook(tmp_path / "notebook") as notebook:
        tables, comparison = notebook.read_tables("new"), notebook.compare("old", "new")
    comparison = replace(comparison, rows=[comparison.rows[0] | {"detail": detail}])
    redacted = redact_results(tables, comparison)
    assert "anon" not in repr(redacted)
    assert redacted[1].rows[0]["detail"].startswith(detail[:13])


def test_subject_filters_stay_in_public_tasks_and_personal_exports(tmp_path):
    points = [
        build_point({"subjects.only.subject": "anon03"}, scenario="public"),
        build_point({"subjects.only.subject": "anon04"}, private=True),
    ]
    write_run(tmp_path, "run", points)
    write_outputs(tmp_path, "run", personal=True)
    assert [row["label"][-6:] for row in read_csv(tmp_path / "output/points.csv")] == ["anon03", "anon04"]
    report = (tmp_path / "output/report.md").read_text(encoding="utf-8")
    assert "anon03" in report and "anon04" not in report


@pytest.mark.parametrize(
    ("reason", "retained"),
    [
        ("--set devices.a={flash: 'up hunter2', prot: 1}: devices.a.prot: unknown key", "unknown key"),
        ("--set devices.a.flash=up 'hunter2: devices.a.flash: no closing quotation", "devices.a.flash is invalid"),
        ("a.yaml:3: algorithms.0.token: should be a valid integer, not 'hunter2'", "a.yaml:3: algorithms.0.token"),
        ("a.yaml:3: algorithms.0.build: the command exited with 2:\nTOKEN=hunter2", "algorithms.0.build is invalid"),
        ("a.yaml:1: task.build: the command exited with 2:\nTOKEN=hunter2", "task.build is invalid"),
        ("a.yaml:3: seed: is negative (at the sweep's point devices.a.flash=up hunter2)", "seed: is negative"),
        ('a.yaml:9: sweep: the point {"subjects.only.subject": "anon01"} is there twice', "is there twice"),
        ("a.yaml:2: subjects: subject 'anon01' has two labels", "has two labels"),
        ("a.yaml:2: subjects: HC/anon01_a.wav is silent", "is silent"),
        ("--set subjects.only.subject=anon01: subjects.only.subject: nobody is 'anon01'", "subjects.only.subject"),
        ("'anon01' was erased from this notebook, and would be stored again", "was erased from this notebook"),
        ("device 'a': the flash command exited with 2: bad password hunter2", "exited with 2"),
    ],
)
def test_redact_text_keeps_the_cause_and_removes_secrets_and_names(reason, retained):
    redacted = redact_text(reason)
    assert SECRET not in redacted and "anon" not in redacted
    assert retained in redacted
    assert retained in redact_text(redacted)


@pytest.mark.parametrize(
    "reason",
    [
        "device 'remote': /dev/ttyUSB0 is missing; 'speechrig devices list' shows what is plugged in",
        "--set room.rt60=9: room.rt60: should be less than or equal to 5, not '9'",
        "night.yaml:2: subjects.corpus: there is no folder /mnt/voices",
    ],
)
def test_redact_text_leaves_a_harmless_reason_unchanged(reason):
    assert redact_text(reason) == reason


def test_redact_command_keeps_harmless_overrides_and_hides_another_programs_arguments():
    command = "speechrig run night.yaml --set room.rt60=0.3 --set 'algorithms=[mixture]'"
    assert redact_command(command) == command
    assert redact_command("night.py --password hunter2") == "night.py (redacted)"


@pytest.mark.parametrize(
    "key",
    [
        "speakers.0.start",
        "subjects.table.key",
        "algorithms.token-passing.beam",
        "algorithms.0.keyword",
        "algorithms.0.low_pass",
        "frontend.key_size",
        "algorithms.build.gain",
        "task.use",
    ],
)
def test_ordinary_key_is_not_a_secret(key):
    assert not is_secret_key(key)


def test_build_commands_reach_no_output_of_a_scenario_without_subjects(tmp_path):
    for number, run in enumerate(("old", "new")):
        entry = {"use": "mine.py:name", "build": f"make TOKEN=hunter{number}"}
        settings = {"task": entry, "subjects": None, "algorithms": [entry], "metrics": ["m0", entry]}
        write_run(tmp_path, run, [build_point({}, settings)])
    published = write_outputs(tmp_path, "new", against="old")
    assert SECRET not in published and "mine.py:name" in published


def test_sources_reach_no_output_of_a_private_task(tmp_path):
    rows = [{"file": "anon07_a.wav", "digest": "anon-digest", "transcript": "anon-words"}]
    sources = Artefact("sources", "sources", {"rows": rows}, subjects=("anon07",))
    for run in ("old", "new"):
        write_run(tmp_path, run, [build_point({}, private=True)], trial_artefacts=[sources])
    with Notebook(tmp_path / "notebook") as notebook:
        assert len(notebook.sql("FROM sources")) == 4
        assert "anon" not in repr(redact_results(notebook.read_tables("new"), notebook.compare("old", "new")))
    assert "anon" not in write_outputs(tmp_path, "new", against="old")
