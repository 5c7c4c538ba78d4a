import subprocess
import sys
import zipfile

from tests.test_docs import read_examples, run_shell
from tests.workspace import ROOT


def test_built_wheel_runs_readme_commands_outside_checkout(workspace):
    build = subprocess.run(
        [sys.executable, "-m", "build", "--no-isolation", "-o", workspace.directory, ROOT], capture_output=True
    )
    assert build.returncode == 0, build.stderr
    with zipfile.ZipFile(next(workspace.directory.glob("*.whl"))) as wheel:
        wheel.extractall(workspace.directory / "site")
        assert sum(item.file_size for item in wheel.infolist() if item.filename.endswith(".flac")) < 3e6
        assert {"devices/firmware/Makefile", "devices/firmware/stm32f405/memory.ld"} <= set(wheel.namelist())

    install, *lines = read_examples("../README.md", "sh")[1].splitlines()
    assert install.startswith("pip install '.[")  # the extracted wheel replaces this step, which needs a network
    results = [run_shell(line, workspace.directory, PYTHONPATH=str(workspace.directory / "site")) for line in lines]
    assert [result.returncode for result in results] == [0, 0, 1, 0], [result.stderr for result in results]
    assert "now the baseline" in results[1].stdout and "worse" in results[2].stdout and "dcgmm" in results[3].stdout
    assert list((workspace.directory / "site").rglob("cgmm_kernel.run_em*.nbc")), "the wheel's kernel was not cached"
