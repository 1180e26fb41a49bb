"""The primitives that ops are lowered to. Each declaration names a CPU kernel and a GPU kernel.

This is the only way from lowering to the kernels, so an op never deals in tiles or scratch memory.
"""
