# Decode and augment on the CPU.
device: cpu
batch_size: 64
num_threads: 0  # this rank's share of the cores
cache: auto     # decoded pixels if most of the data set fits in memory, else the seek index
