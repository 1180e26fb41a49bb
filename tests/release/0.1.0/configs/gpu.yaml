# Decode and augment on the GPU. Batches are CUDA tensors.
device: cuda  # this rank's GPU
batch_size: 256
num_threads: 0  # this rank's share of the cores; they only read files and plan
cache: index
gpu_cache_size: 0  # such as 20GB, to keep that much of the JPEGs in GPU memory
output_dtype: float32  # or float16, or bfloat16
channels_last: false
