"""Silent speech: phones or words, recognised from ultrasound of the tongue."""

from bench.tasks.silent_speech.io_types import Fold, Recognised
from bench.tasks.silent_speech.task import SilentSpeech

TASK = SilentSpeech()

__all__ = ["TASK", "Fold", "Recognised"]
