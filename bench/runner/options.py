"""How a run is carried out, apart from its scenarios."""

from dataclasses import dataclass
from typing import Literal

DEFAULT_RETESTS = 4
MAX_RETESTS = 20

KeepAudio = Literal["some", "all", "none"]


@dataclass(frozen=True)
class RunOptions:
    jobs: int | None = None
    cluster: str | None = None
    cache: bool = True
    against: str | None = None
    baseline: str | None = None
    partial: bool = False
    own_scenarios_only: bool = False
    retests: int = DEFAULT_RETESTS
    keep_audio: KeepAudio | None = None
