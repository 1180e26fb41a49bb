"""The tokenizer of the job `clip`. Each worker process imports this module, so it imports little."""

import os
import re
from pydoc_data.topics import topics

import numpy as np

CONTEXT = 77
WORDS = re.findall(r"[a-z]{2,}", " ".join(topics.values()))  # English that every Python has.

os.environ["TOKENIZERS_PARALLELISM"] = "false"  # The threads or workers are the parallelism.


class Tokenizer:
    """A byte-pair encoder that is called as open_clip's is: captions in, (captions, 77) tokens out."""

    def __init__(self) -> None:
        from tokenizers import ByteLevelBPETokenizer

        self.bpe = ByteLevelBPETokenizer(lowercase=True)
        self.bpe.train_from_iterator(WORDS, 2000, show_progress=False, special_tokens=["<pad>"])
        self.bpe.enable_truncation(CONTEXT)
        self.bpe.enable_padding(length=CONTEXT)

    def __call__(self, captions: list[str]) -> np.ndarray:
        return np.array([encoding.ids for encoding in self.bpe.encode_batch(captions)])
