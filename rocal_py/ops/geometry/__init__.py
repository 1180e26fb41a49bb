"""The ops that move pixels: crops, resizes, flips, padding and warps."""
