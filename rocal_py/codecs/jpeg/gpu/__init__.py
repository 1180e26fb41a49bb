"""The JPEG decoder for the GPU, in Triton. It decodes one window of each indexed file of a batch."""
