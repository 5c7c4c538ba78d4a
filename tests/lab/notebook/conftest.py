import pytest

from lab.notebook.layout import NotebookLayout


@pytest.fixture
def local(tmp_path):
    layout = NotebookLayout(tmp_path / "local")
    layout.create_directories()
    return layout


@pytest.fixture
def remote(tmp_path):
    layout = NotebookLayout(tmp_path / "remote")
    layout.create_directories()
    return layout
