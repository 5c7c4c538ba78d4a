"""Voice commands from librosa, SciPy and pyroomacoustics. Reads its input as JSON, and prints the accuracies."""

import json
import sys

import librosa
import numpy as np
import scipy.signal
from scipy.cluster.vq import kmeans2, vq


def trim_silence(audio, rate):
    return librosa.effects.trim(audio, top_db=30, frame_length=rate * 32 // 1000, hop_length=rate // 100)[0]


def recognise_with_mfcc_dtw(enrolment, tests, rate):
    def extract_features(audio):
        settings = {"n_mfcc": 13, "n_fft": rate * 32 // 1000, "hop_length": rate // 100, "n_mels": 26}
        return librosa.feature.mfcc(y=trim_silence(audio, rate), sr=rate, **settings)[1:]

    templates = [(word, extract_features(take)) for word, takes in enrolment.items() for take in takes]
    for test_features in map(extract_features, tests):
        costs = [
            librosa.sequence.dtw(test_features, template, backtrack=False)[-1, -1]
            / (test_features.shape[1] + template.shape[1])
            for _, template in templates
        ]
        yield templates[np.argmin(costs)][0]


def recognise_with_lpc_vq(enrolment, tests, rate):
    def extract_features(audio):
        audio = trim_silence(librosa.resample(audio, orig_sr=rate, target_sr=8000), 8000)
        frames = librosa.util.frame(
            np.append(audio[1:] - 0.95 * audio[:-1], np.zeros(80)), frame_length=256, hop_length=80
        )
        predictors = librosa.lpc(frames.T * np.hamming(256), order=12)
        return np.fft.irfft(-np.log(np.abs(np.fft.rfft(predictors, 64))))[:, 1:13]

    codebooks = {
        word: kmeans2(np.concatenate(list(map(extract_features, takes))), 8, minit="++", seed=0)[0]
        for word, takes in enrolment.items()
    }
    for test_features in map(extract_features, tests):
        yield min(codebooks, key=lambda word: vq(test_features, codebooks[word])[1].mean())


def simulate_rir(room, rate):
    import pyroomacoustics as pra

    absorption, order = pra.inverse_sabine(room["rt60"], room["size"])
    shoebox = pra.ShoeBox(room["size"], rate, materials=pra.Material(absorption), max_order=order)
    shoebox.add_source(room["speaker"]).add_microphone(room["microphone"]).compute_rir()
    return shoebox.rir[0][0].astype(np.float32)


config = json.load(sys.stdin)
rng = np.random.default_rng(0)
correct = {}
rate = config["rate"]
methods = {"recommended": recognise_with_mfcc_dtw, "lpc-vq": recognise_with_lpc_vq}
rir = config["room"] and simulate_rir(config["room"], rate)
for subject in config["subjects"]:
    enrolment = {word: [librosa.load(p, sr=rate)[0] for p in paths] for word, paths in subject["enrolment"].items()}
    clips = [librosa.load(path, sr=rate)[0] for path, _ in subject["tests"]]
    if config["room"]:
        clips = [scipy.signal.fftconvolve(clip, rir)[: len(clip) + int(0.15 * rate)] for clip in clips]
    for snr in config["snrs"]:
        tests = [c + c.std() * 10 ** (-snr / 20) * rng.standard_normal(len(c), np.float32) if snr else c for c in clips]
        for name in config["algorithms"]:
            predictions = zip(methods[name](enrolment, tests, rate), subject["tests"], strict=True)
            correct.setdefault((snr, name), []).extend(word == label for word, (_, label) in predictions)
print(*(np.mean(flags) for flags in correct.values()))
