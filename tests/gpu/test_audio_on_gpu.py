import numpy as np
import torch

import rocal_py as rp


def test_audio_is_made_on_the_cpu_and_uploaded():
    def batches(device):
        return rp.load("librispeech", data=rp.sample_sounds(), batch_size=10, seed=0, device=device).loader()

    for found, expected in zip(batches("cuda"), batches("cpu"), strict=True):
        assert found.features.is_cuda == torch.cuda.is_available()
        np.testing.assert_array_equal(found.features.cpu(), expected.features)
        assert (found.lengths.tolist(), found.text) == (expected.lengths.tolist(), expected.text)
