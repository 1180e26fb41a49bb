# Decode and augment on the CPUs of a Ray cluster that is already running. The trainer only normalises.
device: cpu
executor: ray
batch_size: 64
num_workers: null  # actors of one CPU each; by default this rank's share of the free CPUs, up to 16
num_threads: 0     # this rank's share of the trainer's cores; they only normalise and mix
cache: index       # each actor has its own, and gets other samples each epoch, so keep it small
