"""Screening from librosa, PyWavelets, scikit-learn and Praat. Reads its people as JSON, and prints the AUCs.

It computes both features, each covariate alone, intervals for the AUC only, and the table of voice measures.
"""

import json
import sys

import librosa
import numpy as np
import parselmouth
import pywt
import scipy.fft
import scipy.stats
from parselmouth.praat import call
from sklearn.model_selection import RepeatedStratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

people = json.load(sys.stdin)
rng = np.random.default_rng(0)
truth = np.array([p["patient"] for p in people])
bank = librosa.filters.mel(sr=8000, n_fft=254, n_mels=24)[::-1, ::-1]
tables = [[], []]
for person in people:
    audio = librosa.load(person["path"], sr=None)[0]
    frames = librosa.util.frame(audio, frame_length=256, hop_length=128, axis=0) * np.hamming(256)
    packets = pywt.WaveletPacket(frames, "db4", "periodization", 7).get_level(7, "freq")
    wavelet = scipy.fft.dct(np.log(bank @ [np.sum(node.data**2, axis=1) for node in packets] + 1e-10), axis=0)
    mel = librosa.feature.mfcc(y=audio, sr=8000, n_fft=256, hop_length=128, n_mels=24, n_mfcc=13)
    for table, cepstra in zip(tables, (mel, wavelet), strict=True):
        table.append([*cepstra[1:13].mean(axis=1), *cepstra[1:13].std(axis=1)])
    sound = parselmouth.Sound(audio.astype(float), 8000)
    pulses = call([sound, sound.to_pitch()], "To PointProcess (cc)")
    call(pulses, "Get jitter (local)", 0, 0, 1e-4, 0.02, 1.3)
    call([sound, pulses], "Get shimmer (local)", 0, 0, 1e-4, 0.02, 1.3, 1.6)
    call(sound.to_harmonicity_cc(), "Get mean", 0, 0)
    cepstrogram = call(sound, "To PowerCepstrogram", 60, 0.002, 4000, 50)
    call(cepstrogram, "Get CPPS", "no", 0.01, 0.001, 60, 330, 0.05, "Parabolic", 0.001, 0, "Straight", "Robust")
for covariate in people[0]["covariates"]:
    tables.append(
        [
            [p["covariates"][covariate] == "f" if covariate == "sex" else float(p["covariates"][covariate])]
            for p in people
        ]
    )
aucs = []
for table in map(np.array, tables):
    scores = np.zeros((5, len(people)))
    for n, (train, test) in enumerate(RepeatedStratifiedKFold(n_repeats=5, random_state=0).split(table, truth)):
        model = make_pipeline(StandardScaler(), SVC(class_weight="balanced")).fit(table[train], truth[train])
        scores[n // 5, test] = model.decision_function(table[test])
    # The rank formula on all draws at once: a loop over roc_auc_score would take most of the script's time.
    draws = np.vstack([np.arange(len(people)), rng.integers(len(people), size=(2000, len(people)))])
    ranks = scipy.stats.rankdata(np.hstack(scores[:, draws]), axis=1)
    is_patient = np.tile(truth[draws], 5)
    patient_count = is_patient.sum(axis=1)
    aucs.append(
        ((ranks * is_patient).sum(axis=1) - patient_count * (patient_count + 1) / 2)
        / patient_count
        / (is_patient.shape[1] - patient_count)
    )
print(aucs[0][0], aucs[1][0])
