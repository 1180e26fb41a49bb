"""Branch-free maths of one pixel or one point, written once and compiled for both the CPU and the GPU."""
