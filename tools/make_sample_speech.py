"""Synthesise the sample speech in scenarios/samples with Piper.

    pip install piper-tts huggingface_hub soundfile soxr
    python tools/make_sample_speech.py

Piper samples its prosody at random, so each take differs. Files that exist are left as they are.
"""

import itertools
from pathlib import Path

import numpy as np
import soundfile
import soxr
from huggingface_hub import hf_hub_download
from piper import PiperVoice

OUTPUT_DIRECTORY = Path(__file__).parents[1] / "scenarios" / "samples"
MODELS = {
    "cori": "en/en_GB/cori/high/en_GB-cori-high",
    "john": "en/en_US/john/medium/en_US-john-medium",
    "ljspeech": "en/en_US/ljspeech/medium/en_US-ljspeech-medium",
}
SENTENCES = {
    "cori": [
        "The ferry waited an hour for the fog to lift, and nobody on board seemed to mind.",
        "Put the blue jug on the highest shelf, where the kitten cannot possibly reach it.",
        "Our neighbour grows purple beans along the fence and gives most of them away.",
        "By Thursday the river had dropped enough to show the old stepping stones again.",
        "She measured the doorway twice, then ordered a wardrobe that was still too wide.",
        "A warm loaf and some sharp cheese make a perfectly good supper in October.",
        "The village clock runs four minutes slow, so the bus is always said to be early.",
    ],
    "john": [
        "I left the garage door open all night, and a family of sparrows moved right in.",
        "Check the oil, top up the water, and call me when you get across the bridge.",
        "The third drawer holds nothing but string, spare fuses and a broken compass.",
        "We pitched the tent in the dark and woke up in the middle of a football field.",
        "His recipe calls for six lemons, but the soup tastes much better with just two.",
        "Every winter the pond freezes over, and every winter somebody loses a glove on it.",
        "Bring a thick jacket tomorrow, because the wind usually turns around at noon.",
    ],
    "ljspeech": [
        "The library keeps its oldest maps in a cool room just behind the main staircase.",
        "Seven yellow kites rose above the beach before the first shower of the afternoon.",
        "Please water the fern on Monday, and leave the cactus entirely to itself.",
        "A good pair of boots will outlast three umbrellas and most of your holiday plans.",
        "The orchestra tuned up quietly while the usher searched for a missing chair.",
        "Nobody could explain why the parcel had travelled through five different cities.",
        "After the harvest, they painted the barn a cheerful and rather surprising orange.",
    ],
}
WORDS = ["louder", "softer", "heating", "cooling", "start", "finish"]
TAKE_COUNT = 5


def synthesise_file(voice: PiperVoice, text: str, path: Path, rate: int) -> None:
    """Synthesise `text` to `path` at `rate` Hz and half of full scale, unless the file exists."""
    if not path.exists():
        audio = np.concatenate([chunk.audio_float_array for chunk in voice.synthesize(text)])
        audio = soxr.resample(audio, voice.config.sample_rate, rate)
        path.parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(path, 0.5 * audio / np.abs(audio).max(), rate, subtype="PCM_16")


def main() -> None:
    for subject, model in MODELS.items():
        weights, config = (
            hf_hub_download("rhasspy/piper-voices", model + suffix) for suffix in (".onnx", ".onnx.json")
        )
        voice = PiperVoice.load(weights, config)
        for take, sentence in enumerate(SENTENCES[subject], start=1):
            synthesise_file(voice, sentence, path=OUTPUT_DIRECTORY / "speech" / subject / f"{take}.flac", rate=16000)
        for word, take in itertools.product(WORDS, range(1, TAKE_COUNT + 1)):
            path = OUTPUT_DIRECTORY / "words" / subject / f"{word}_{take}.flac"
            synthesise_file(voice, f"{word.capitalize()}.", path=path, rate=8000)


if __name__ == "__main__":
    main()
