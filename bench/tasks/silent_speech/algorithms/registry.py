"""The built-in algorithms."""

from bench.interfaces.algorithm import BuiltInAlgorithm, LazyFunction
from bench.tasks.silent_speech.schema import BlockSettings, GmmHmmSettings

GMM_HMM_MODULE = f"{__package__}.gmm_hmm_algorithms"

ALGORITHMS = (
    BuiltInAlgorithm("pca", LazyFunction(f"{GMM_HMM_MODULE}:recognise_pca"), GmmHmmSettings),
    BuiltInAlgorithm("dct", LazyFunction(f"{GMM_HMM_MODULE}:recognise_dct"), GmmHmmSettings),
    BuiltInAlgorithm("wavelet-pca", LazyFunction(f"{GMM_HMM_MODULE}:recognise_wavelet_pca"), GmmHmmSettings),
    BuiltInAlgorithm("block-dct-pca", LazyFunction(f"{GMM_HMM_MODULE}:recognise_block_dct_pca"), BlockSettings),
    BuiltInAlgorithm("block-wht-pca", LazyFunction(f"{GMM_HMM_MODULE}:recognise_block_wht_pca"), BlockSettings),
    BuiltInAlgorithm("discriminant", LazyFunction(f"{__package__}.discriminant:recognise_discriminant")),
)
