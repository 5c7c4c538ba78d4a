import re

import pytest

from tests.workspace import ROOT


@pytest.fixture
def read_example():
    """Return a function that gives the first code block in a language from a page of the manual."""

    def read_block(page, language):
        return re.search(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)[1]

    return read_block
