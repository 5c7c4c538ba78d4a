"""Separation from pyroomacoustics, ssspy and the metric packages. Reads its input as JSON, and prints the mean SDR."""

import json
import sys

import fast_bss_eval
import numpy as np
import pyroomacoustics as pra
import pystoi
import scipy.signal
import soundfile

RATE, STFT = 16000, {"nperseg": 1024, "noverlap": 768}


def separate_with_cacgmm(spectra, images):
    """Initialise from the true source images and mask the first microphone, as `cgmm-oracle` does."""
    from ssspy.bss.cacgmm import CACGMM

    powers = np.abs(scipy.signal.stft(images, **STFT)[2]) ** 2 + 1e-20
    method = CACGMM(n_sources=3, permutation_alignment=False, record_loss=False)
    method.input = spectra
    method._reset()
    method.posterior = powers / powers.sum(axis=0)
    for _ in range(config["iterations"]):
        method.update_parameters()
        method.update_posterior()
    return method.posterior[:2] * spectra[0]


def separate_with_auxiva(spectra, images):
    return pra.bss.auxiva(spectra[config["channels"]].T, n_src=2, n_iter=config["iterations"]).T


config = json.load(sys.stdin)
scene_sdrs = []
for scene in config["scenes"]:
    absorption, order = pra.inverse_sabine(config["rt60"], config["size"])
    room = pra.ShoeBox(config["size"], RATE, materials=pra.Material(absorption), max_order=order)
    for position, paths in zip(scene["positions"], scene["speech"], strict=True):
        speech = np.resize(np.concatenate([soundfile.read(path)[0] for path in paths]), int(config["seconds"] * RATE))
        room.add_source(position, signal=speech / speech.std())
    room.add_microphone_array(np.transpose(config["microphones"]))
    references = room.simulate(snr=config["snr"], return_premix=True)[:, 0]
    mixture = room.mic_array.signals
    method = {"cgmm-oracle": separate_with_cacgmm, "auxiva": separate_with_auxiva}[config["algorithm"]]
    separated = method(scipy.signal.stft(mixture, **STFT)[2], [*references, mixture[0] - references.sum(axis=0)])
    separated = scipy.signal.istft(separated, **STFT)[1][:, : references.shape[1]]
    sdr, permutation = fast_bss_eval.sdr(references, separated, return_perm=True)
    scene_sdrs.append(sdr.mean())
    fast_bss_eval.numpy.si_sdr(references, separated)
    for reference, output in zip(references, separated[permutation], strict=True):
        pystoi.stoi(reference, output, RATE)
print(np.mean(scene_sdrs))
