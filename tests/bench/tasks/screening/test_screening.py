import csv
import json
import shutil

import numpy as np
import openpyxl
import pytest
import soundfile
import soxr
from hypothesis import given
from hypothesis import strategies as st

import bench
from bench.corpus.folds import split_recordings
from bench.corpus.subjects import Recording
from bench.interfaces.task import WorkerContext
from bench.scenario.schema import Folds
from bench.scenario.seeds import Seeds
from bench.tasks.screening import TASK, duplicates
from bench.tasks.screening.schema import SyntheticVowels
from bench.tasks.screening.synthetic import list_vowel_specs
from bench.tasks.screening.vowel_recordings import load_voices
from lab import UserError

SCENARIO = """\
task: screening
subjects:
  corpus: voices
  pattern: "{label}/{subject}_{vowel}.wav"
  table: {path: people.csv, key: ID}
positive: PD
folds: 3
algorithms: [mfcc-svm, recommended]
"""
STRONG_PERTURBATIONS = {"jitter": 0.02, "shimmer": 0.1, "tremor": 0.03, "breathiness": 0.15}


@pytest.fixture
def cohort(workspace):
    """Twelve people with two vowels each. The patients are older, and most of them are from site A."""
    rows = ["ID,Age (years),Sex,Site,Diagnosis"]
    for spec in list_vowel_specs(
        SyntheticVowels(people=12, vowels=["a", "u"], seconds=1, rate=8000, patients=STRONG_PERTURBATIONS)
    ):
        n, label = spec.person, "PD" if spec.person % 2 else "HC"
        (workspace.directory / "voices" / label).mkdir(parents=True, exist_ok=True)
        soundfile.write(
            workspace.directory / f"voices/{label}/anon{n:02}_{spec.fields['vowel']}.wav",
            spec.synthesise_samples(),
            8000,
        )
        rows.append(f"anon{n:02},{50 + n + 20 * (n % 2)},{spec.fields['sex']},{'BA'[n % 2 and n > 1]},{label}")
    workspace.write("voices/people.csv", "\n".join(rows))
    workspace.scenario = workspace.write("screening.yaml", SCENARIO)
    return workspace


def get_metric_values(outcome, metric="auc"):
    assert outcome.status == "passed", [row["error"] for row in outcome.tables["trials"]]
    return {row["algorithm"]: row["value"] for row in outcome.summary if row["metric"] == metric}


def test_run_includes_covariate_baselines_and_one_prediction_per_person(cohort):
    outcome = cohort.run("repeats=2", "audit.fields=site")
    auc = get_metric_values(outcome)
    covariates = ["age", "sex", "site", "duration", "level", "noise-floor"]
    assert list(auc) == ["mfcc-svm", "voice-ensemble", *(f"{fact}-alone" for fact in covariates)]
    assert auc["voice-ensemble"] > 0.9 and auc["age-alone"] == 1 and auc["site-alone"] > 0.75
    assert auc["duration-alone"] == 0.5
    counts = cohort.run_query(
        "SELECT DISTINCT count(*) AS n FROM scores WHERE metric = 'auc' GROUP BY algorithm, subject"
    )
    assert counts == [{"n": 2}]
    assert {row["n"] for row in outcome.summary if row["metric"] == "auc"} == {12}
    assert (
        get_metric_values(outcome, "auc_age_matched")["mfcc-svm"] is None
    )  # no patient is within six years of a control


def test_shuffled_labels_score_chance_by_subject_and_far_more_by_segment(workspace):
    text = """task: screening
subjects: {vowels: {people: 24, seconds: 2, rate: 8000, patients: {breathiness: 0.3}}}
audit: {shuffles: 20, segment_split: true, segment_seconds: 0.25}
algorithms: [mfcc-svm]
"""
    workspace.scenario = workspace.write("shuffles.yaml", text)
    outcome = workspace.run()
    assert get_metric_values(outcome, "shuffled_auc")["mfcc-svm"] == pytest.approx(0.5, abs=0.1)
    assert get_metric_values(outcome, "leaky_shuffled_accuracy")["mfcc-svm"] > 0.8
    assert get_metric_values(outcome, "permutation_p")["mfcc-svm"] == pytest.approx(1 / 21)
    assert all(row["synthetic"] for row in outcome.summary)


@given(
    st.lists(st.tuples(st.integers(0, 30), st.integers(1, 3)), min_size=6, unique_by=lambda p: p[0]), st.integers(2, 6)
)
def test_no_subject_is_in_both_training_and_test_set(people, count):
    subjects = [str(name) for name, takes in people for _ in range(takes)]
    recordings, labels = [Recording(None, 1, 1, {"subject": s}) for s in subjects], [str(int(s) % 2) for s in subjects]
    splits = split_recordings(recordings, Folds(count=count), subjects, labels, "people", np.random.default_rng(count))
    assert sorted(index for part in splits for index in part.tests) == list(range(len(subjects)))
    for part in splits:
        assert not {subjects[n] for n in part.training} & {subjects[n] for n in part.tests}
    patients = [len({subjects[n] for n in part.tests if labels[n] == "1"}) for part in splits]
    assert max(patients) - min(patients) <= 1


def test_duplicate_under_another_subject_is_reported_and_shares_a_fold(cohort):
    samples, _ = soundfile.read(cohort.directory / "voices/PD/anon01_a.wav")
    copy = soxr.resample(samples, 8000, 44100)[3001:] / 2
    soundfile.write(cohort.directory / "voices/PD/anon07_a.wav", np.column_stack([copy, copy]), 44100)
    plan = cohort.check("repeats=6")
    assert "2 types: 44100 Hz .wav, 8000 Hz .wav" in plan.notes[0]
    assert plan.notes[1:] == [
        "The same audio is filed under two people, who will share a fold: PD/anon01_a.wav, PD/anon07_a.wav."
    ]
    for trial in plan.points[0].trials:
        tested = {trial.people[index].name for index in trial.splits[0].tests}
        assert ("anon01" in tested) == ("anon07" in tested)


def test_digital_silence_is_not_a_duplicate():
    samples = next(iter(list_vowel_specs(SyntheticVowels(seconds=1, rate=8000)))).synthesise_samples()
    excerpts = [duplicates.extract_excerpt(s, 8000) for s in (np.pad(samples, 24000), samples[::-1], samples[1001:])]
    assert duplicates.find_duplicates(excerpts, ["a", "b", "c"]) == [(0, 2)]


def test_faulty_files_and_file_types_that_predict_the_label_are_reported(cohort, capfd):
    for file in (cohort.directory / "voices/PD").iterdir():
        soundfile.write(file, soxr.resample(soundfile.read(file)[0], 8000, 16000).clip(-0.1, 0.1), 16000)
    soundfile.write(cohort.directory / "voices/HC/anon00_o.wav", np.random.default_rng(0).normal(0, 0.1, 8000), 8000)
    assert "2 types: 16000 Hz .wav, 8000 Hz .wav" in cohort.check().notes[0]
    assert cohort.check().points[0].corpus.rate == 7000
    assert get_metric_values(cohort.run("algorithms=[{use: alone, fact: level}]"))["file-type-alone"] == 1
    warnings = capfd.readouterr().err
    assert "1 of the recordings hold no voice, such as HC/anon00_o.wav" in warnings and "are clipped" in warnings
    (audit,) = cohort.run_query("SELECT data FROM artefacts WHERE name = 'audit'")
    assert "These recordings are clipped: PD/anon01_a.wav" in audit["data"]


def test_dc_offset_does_not_reach_the_signal_path_and_only_tests_are_played(cohort):
    def read_test_samples():
        load_voices.cache_clear()
        point = cohort.check("noise={kind: white, snr: 20}").points[0]
        assert [TASK.estimate_playback_seconds(point.scenario, trial) for trial in point.trials] == [8, 8, 8, 0]
        case = TASK.prepare_case(point.scenario, point.trials[0], WorkerContext(Seeds(1, "fold"), cohort.directory))
        return case.build_input(False, None).tests[0][0].samples

    clean = read_test_samples()
    for file in (cohort.directory / "voices").glob("*/*.wav"):
        soundfile.write(file, soundfile.read(file)[0] + 0.25, 8000)
    np.testing.assert_allclose(read_test_samples(), clean, atol=1e-4)


def test_table_format_does_not_change_the_covariates(cohort):
    def list_people(*options):
        return [(p.name, p.patient, p.covariates) for p in cohort.check(*options).points[0].corpus.people]

    clean = list_people()
    text = (cohort.directory / "voices/people.csv").read_text()
    reformatted = "\ufeffOur cohort, 2026\r\n\r\n" + text.replace(",", ";").replace("PD", "pd ").replace("anon", "ANON")
    cohort.write("voices/people.csv", reformatted.replace(";50;", ";50,0;"))
    assert list_people() == list_people("subjects.table.label=Diagnosis") == clean
    workbook = openpyxl.Workbook()
    for line in text.splitlines():
        workbook.active.append([int(cell) if cell.isdigit() else cell for cell in line.split(",")])
    workbook.save(cohort.directory / "voices/people.xlsx")
    assert list_people("subjects.table.path=people.xlsx") == clean
    assert len(list_people("subjects.exclude={table.age (years): 52}")) == 11
    cohort.write("voices/people.csv", text.replace("anon03", "other"))
    assert "lacks 1 of the subjects, such as 'anon03'" in cohort.check().notes[0]


def test_age_column_is_detected_and_unknown_ages_are_reported(cohort):
    def load_ages(header, ages):
        rows = (f"anon{n:02},{40 if n % 2 else ''},{age}" for n, age in enumerate([*ages, *[60] * 9]))
        cohort.write("voices/people.csv", "\n".join([header, *rows]))
        plan = cohort.check()
        return {p.name: p.age for p in plan.points[0].corpus.people}, " ".join(plan.notes)

    ages, notes = load_ages("ID,Age at onset,age_at_recording", ["", "n/a", 999])
    assert [ages[f"anon0{n}"] for n in range(4)] == [None, None, None, 60]
    assert "taken from 'table.age_at_recording'" in notes and "3 of the ages are missing" in notes
    assert "nothing is adjusted for age" in load_ages("ID,Stage,Years", [60] * 3)[1]


def test_manifest_labels_are_case_insensitive(cohort):
    files = sorted((cohort.directory / "voices").glob("*/*.wav"))
    rows = (
        f"{f.parent.name}/{f.name},{f.stem[:6]},{f.parent.name.lower() if n % 3 else f.parent.name} "
        for n, f in enumerate(files)
    )
    cohort.write("voices/list.csv", "\n".join(["path,subject,label", *rows]))
    people = cohort.check("subjects.pattern=null", "subjects.manifest=list.csv").points[0].corpus.people
    assert [person.patient for person in people] == [False, True] * 6


def test_subject_names_that_look_like_takes_are_reported(cohort):
    notes = cohort.check("subjects.table=null", "subjects.pattern='{label}/{subject}.wav'").notes
    assert "'anon00_a' and 'anon00_u' count as two people" in notes[0]


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("subjects.only={label: PD}", "everyone has the label 'pd'"),
        ("subjects.only={subject: [anon00, anon01, anon02, anon03]}", "too few people"),
        ("positive=ill", "expected the patients' label, 'hc' or 'pd', got 'ill'"),
        ("folds={by: vowel}", "more than one vowel"),
        ("repeats=50000", "this makes 150,000 folds"),
        ("audit.fields=sight", "no field 'sight'"),
        ("test_subjects={corpus: voices, pattern: '{label}/{subject}_a.wav'}", "is a training subject too"),
    ],
)
def test_invalid_scenario_error_names_the_cause(cohort, option, message):
    with pytest.raises(UserError, match=message):
        cohort.check(option)


def test_conflicting_labels_and_silent_files_are_rejected(cohort):
    soundfile.write(cohort.directory / "voices/HC/anon00_o.wav", np.zeros(8000), 8000)
    with pytest.raises(UserError, match=r"HC/anon00_o\.wav is silent"):
        cohort.check()
    shutil.copy(cohort.directory / "voices/HC/anon00_a.wav", cohort.directory / "voices/PD/anon00_i.wav")
    with pytest.raises(UserError, match="subject 'anon00' has two labels"):
        cohort.check()


def test_training_is_clean_while_tests_pass_through_noise_or_come_from_a_second_corpus(cohort):
    code = """
import numpy as np
def check_noise(study):
    def compute_roughness(people):
        return np.mean([np.diff(p[0].samples).var() / p[0].samples.var() for p in people])
    assert compute_roughness(study.tests) > 2 * compute_roughness(study.training) and not study.covariates
    return np.zeros(len(study.tests))
"""
    cohort.write("mine.py", code)
    assert cohort.run("algorithms=['mine.py:check_noise']", "noise={kind: white, snr: -10}").status == "passed"
    second = {"vowels": {"people": 10, "seconds": 1, "seed": 5, "patients": STRONG_PERTURBATIONS}}
    outcome = cohort.run("folds=null", "algorithms=[recommended]", f"test_subjects={json.dumps(second)}")
    assert get_metric_values(outcome)["voice-ensemble"] > 0.85
    assert {row["subject"][:6] for row in outcome.tables["scores"]} == {"voice5"}


def test_stored_model_scores_new_recordings(cohort):
    cohort.run()
    for spec in list_vowel_specs(SyntheticVowels(people=4, seed=9, rate=44100, patients=STRONG_PERTURBATIONS))[:2]:
        soundfile.write(cohort.directory / f"{spec.fields['label']}.wav", spec.synthesise_samples(), 44100)
    process = cohort.run_command("score", "latest", "control.wav", "patient.wav", "--format", "json")
    control, patient = (row["score"] for row in json.loads(process.stdout) if row["algorithm"] == "voice-ensemble")
    assert control < 0.5 < patient
    assert {row["algorithm"] for row in json.loads(process.stdout)} == {"voice-ensemble"}
    assert "patient.wav is at 44100 Hz, and this mfcc-svm model needs 8000 Hz" in process.stderr
    with pytest.raises(UserError, match="mfcc-svm model needs 8000 Hz"):
        bench.score("latest", cohort.directory / "control.wav", "mfcc-svm", notebook=cohort.notebook)
    vowel = soundfile.read(cohort.directory / "voices/HC/anon00_a.wav")[0]
    soundfile.write(cohort.directory / "narrow.wav", soxr.resample(vowel, 8000, 6000), 6000)
    with pytest.raises(UserError, match="voice-ensemble model needs at least 8000 Hz"):
        bench.score("latest", cohort.directory / "narrow.wav", notebook=cohort.notebook)


def test_recommended_frontend_is_rejected_and_a_named_one_is_accepted(cohort):
    scene = (
        "room={size: [5, 4, 2.7], rt60: 0.25}",
        "nodes=[{at: [2.5, 1, 1.2], array: {kind: line, mics: 4, spacing: 0.04}}]",
        "speakers=[{at: [2.5, 1.7, 1.2]}]",
    )
    with pytest.raises(UserError, match=r"no front end is recommended.*lowers the AUC.*dcgmm-iva, auxiva"):
        cohort.check(*scene, "frontend=recommended")
    assert cohort.check(*scene, "frontend=dcgmm-iva").points[0].scenario.frontend.use == "dcgmm-iva"


def read_all_bytes(directory):
    return b"".join(file.read_bytes() for file in directory.rglob("*") if file.is_file())


def test_export_omits_personal_data_by_default(cohort):
    cohort.run("sweep={subjects.exclude.subject: [anon10, anon11]}")
    assert "--personal adds them" in cohort.run_command("export", "latest", "plain").stderr
    assert {file.suffix for file in (cohort.directory / "plain").rglob("*")} == {".csv"}
    assert b"anon" not in read_all_bytes(cohort.directory / "plain")
    assert b"age-alone" in (cohort.directory / "plain/summary.csv").read_bytes()
    cohort.run_command("export", "latest", "full", "--personal")
    with next((cohort.directory / "full").rglob("voice_measures.csv")).open() as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == 22 and all(80 < float(row["f0_hz"]) < 300 for row in rows if row["recording"][:2] == "HC")


def test_erased_subject_is_removed_from_every_file(cohort):
    cohort.run()
    cohort.run("subjects.exclude={subject: anon04}")
    before = cohort.run_query("FROM scores WHERE subject != 'anon04' ORDER BY ALL")
    assert "would be erased" in cohort.run_command("erase", "anon04").stdout
    assert b"anon04" in read_all_bytes(cohort.notebook)
    assert cohort.run_command("erase", "anon04", "--yes").returncode == 0
    assert b"anon04" not in read_all_bytes(cohort.notebook)
    assert cohort.run_query("FROM scores ORDER BY ALL") == before
    assert cohort.run_query("SELECT count(*) AS n FROM artefacts WHERE kind = 'model'") == [
        {"n": 2}
    ]  # the second run's
    assert len(list(cohort.notebook.rglob("*.npz"))) == 2
    assert cohort.run_command("erase", "nobody", "--yes").returncode == 2


def test_other_tasks_never_import_tensorflow(workspace):
    workspace.write(
        "mine.py", "import sys\ndef spy(m):\n    assert 'tensorflow' not in sys.modules\n    return m.audio[:2]\n"
    )
    outcome = bench.run(
        workspace.scenario, ["algorithms=[dcgmm, 'mine.py:spy']", "repeats=1"], notebook=workspace.notebook
    )
    assert outcome.status == "passed"
