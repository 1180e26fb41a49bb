"""The JPEG decoder for the GPU, in Triton. It decodes one window of each indexed file of a batch.

`decoder` writes a table of `jobs`, and launches the kernels of `huffman`, `idct` and `color` in that order.
`indexer` builds the seek indexes that files lack, with the kernels of `scan`.
Here, as in the JPEG standard, a level is one value of one component.
"""
