"""The transforms and magnitudes that AutoAugment, RandAugment and TrivialAugment choose from."""
