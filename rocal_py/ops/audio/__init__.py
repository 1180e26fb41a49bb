"""The ops on waveforms and spectrograms."""
