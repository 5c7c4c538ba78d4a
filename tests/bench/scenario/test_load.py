import json

import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st
from ruamel.yaml import YAML

import bench
from bench.scenario import yaml_tree
from lab import UserError
from tests.workspace import ROOT, SMALL


def test_yaml_1_1_booleans_and_leading_zeros_stay_text():
    tree = yaml_tree.parse_yaml("[yes, no, on, off, 007, '1', 1, 0.5, 1e-3, true, null]", yaml_tree.Origin("", ()))
    assert yaml_tree.convert_to_plain_data(tree) == ["yes", "no", "on", "off", "007", "1", 1, 0.5, 0.001, True, None]


@given(st.text("ab:-[]{},&*<#'\"!?|> \n\t1%", max_size=30) | st.binary(max_size=30))
def test_parse_returns_tree_or_raises_user_error(source):
    try:
        tree = yaml_tree.parse_yaml(source, yaml_tree.Origin("file", ()), line_numbers=True)
    except UserError as error:
        assert str(error).startswith("file")
    else:
        assert tree is None or isinstance(tree, yaml_tree.Map | yaml_tree.Seq | yaml_tree.Text)


@pytest.mark.parametrize(
    "source",
    ["a: &a [*a]", "[" * 5000, "\n".join(f"k{n}: &k{n} [{f'*k{n - 1}, ' * 9 if n else 1}]" for n in range(12))],
)
def test_parse_rejects_document_over_size_limits(source):
    with pytest.raises(UserError, match="deep"):
        yaml_tree.parse_yaml(source, yaml_tree.Origin("file", ()))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_windows_encodings_and_line_endings_parse_identically(workspace, encoding):
    expected = workspace.check().points[0].scenario
    workspace.scenario.write_bytes(SMALL.replace("\n", "\r\n").encode(encoding))
    assert workspace.check().points[0].scenario == expected


def test_extends_merges_mappings_and_resolves_paths_per_file(workspace):
    workspace.write("parts/noise.yaml", "noise: {kind: file, path: hum.flac, snr: 5}\n")
    (workspace.directory / "parts" / "hum.flac").write_bytes(
        (ROOT / "scenarios/samples/speech/john/1.flac").read_bytes()
    )
    child = workspace.write("suite/child.yaml", "extends: [../small.yaml, ../parts/noise.yaml]\nroom: {rt60: 0.4}\n")
    scenario = bench.check(child).points[0].scenario
    assert (scenario.name, scenario.room.size, scenario.room.rt60) == ("child", (4, 3, 2.5), 0.4)
    assert scenario.noise[0].path == workspace.directory / "parts" / "hum.flac"
    assert [point.scenario.name for point in bench.check(workspace.directory).points] == ["small", "child"]


def test_error_in_base_file_is_located_in_that_file(workspace):
    workspace.write("small.yaml", SMALL.replace("seed: 3", "sead: 3"))
    with pytest.raises(UserError, match=r"small.yaml:3: sead: unknown key"):
        bench.check(workspace.write("child.yaml", "extends: small.yaml\n"))
    workspace.write("small.yaml", "extends: child.yaml\n")
    with pytest.raises(UserError, match=r"small.yaml:1: extends: child.yaml leads back"):
        bench.check(workspace.directory / "child.yaml")


def test_grid_selects_list_items_by_name_index_and_wildcard(workspace):
    sweep = "sweep={algorithms.dcgmm.iterations: [1, 2], nodes.west.array.mics: [2, 3], speakers.*.level: [6]}"
    points = workspace.check(sweep, "nodes.0.at.2=2").points
    assert [(point.algorithms[1].settings["iterations"], point.scenario.nodes[1].array.mics) for point in points] == [
        (1, 2),
        (1, 3),
        (2, 2),
        (2, 3),
    ]
    assert points[1].values == {"algorithms.dcgmm.iterations": 1, "nodes.west.array.mics": 3, "speakers.*.level": 6}
    assert [speaker.level for speaker in points[0].scenario.speakers] == [6, 6]
    assert points[0].scenario.nodes[0].at == (2, 0.3, 2)


def test_set_overrides_sweep(workspace):
    sweep = "sweep:\n- {name: dry, room.rt60: 0.2, noise.snr: 30}\n- {room.rt60: 0.5, noise.snr: 30}\n"
    workspace.write("small.yaml", SMALL + sweep + "- {room.rt60: 0.2, noise.snr: 10}\n")
    assert [point.label for point in workspace.check().points][:2] == ["dry", "room.rt60=0.5, noise.snr=30"]
    points = workspace.check("room.rt60=0.3").points
    assert [(point.label, point.scenario.room.rt60) for point in points] == [
        ("noise.snr=30", 0.3),
        ("noise.snr=10", 0.3),
    ]
    points = workspace.check("noise={kind: pink, snr: 3}").points
    assert [(point.values, point.scenario.noise[0].snr) for point in points] == [
        ({"room.rt60": 0.2}, 3),
        ({"room.rt60": 0.5}, 3),
    ]
    assert [point.values for point in workspace.check("sweep=null").points] == [{}]


def test_python_values_can_be_set(workspace):
    scenario = (
        bench.check(workspace.scenario, {"room.size": (5, 5, 3), "name": "007", "noise": None}).points[0].scenario
    )
    assert (scenario.room.size, scenario.name, scenario.noise) == ((5, 5, 3), "007", [])


def test_duplicate_algorithm_runs_once(workspace):
    for algorithms in ("[recommended, dcgmm-iva, dcgmm-iva]", "[recommended, {use: dcgmm-iva, iterations: 7}]"):
        assert [algorithm.name for algorithm in workspace.check(f"algorithms={algorithms}").points[0].algorithms] == [
            "dcgmm-iva"
        ]


def test_json_schema_is_current_and_accepts_shipped_scenarios(workspace):
    schema = json.loads((ROOT / "scenarios" / "schema.json").read_text())
    assert schema == json.loads(workspace.run_command("schema").stdout), "run: speechrig schema > scenarios/schema.json"
    files = list((ROOT / "scenarios").rglob("*.yaml"))
    assert len(files) > 3
    for file in files:
        jsonschema.validate(YAML(typ="safe", pure=True).load(file), schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"room": {"sise": [1, 2, 3]}}, schema)
    assert bench.check(ROOT / "scenarios").points


def test_set_overrides_sweep_with_equivalent_key(workspace):
    points = workspace.check("sweep={nodes.west.array.mics: [2, 3]}", "nodes.1.array.mics=5").points
    assert [(point.values, point.scenario.nodes[1].array.mics) for point in points] == [({}, 5)]
    points = workspace.check("sweep={speakers.*.seconds: [2, 3]}", "speakers.0.seconds=9").points
    assert [[speaker.seconds for speaker in point.scenario.speakers] for point in points] == [[9, 2], [9, 3]]
    points = workspace.check(
        "sweep={nodes.west.array: [{kind: circle, mics: 3, radius: 0.1}]}", "nodes.1.array.mics=5"
    ).points
    assert (points[0].scenario.nodes[1].array.kind, points[0].scenario.nodes[1].array.mics) == ("circle", 5)


def test_error_names_sweep_point_and_check_reports_unsatisfiable_limit(workspace):
    with pytest.raises(UserError, match=r"dcgmm cannot run here.*at the sweep's point lone"):
        workspace.check("sweep=[{seed: 1}, {name: lone, nodes: [{at: [1, 1, 2]}]}]")
    notes = workspace.check("limits=[{algorithm: auxiva, metric: sdr, min: 1}]").notes
    assert notes == ["The limit on sdr of auxiva in small will fail: that algorithm is not run."]
