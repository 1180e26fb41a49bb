"""JPEG decoding. libjpeg-turbo computes the pixels, and a seek index lets it skip what is outside a window.

The terms used in this package, most of which docs/decoding.md explains further:

- A segment is a section of the file that starts with a marker: 0xFF and one more byte.
- A scan is a stream of coded blocks. A block is 8 × 8 values of one component (Y, Cb or Cr, say).
- A block has one DC coefficient, coded as the difference from the block before, and 63 AC coefficients.
- An MCU (minimum coded unit) is the blocks of all components that cover one small rectangle.
- A cut is the rectangle of MCUs that a window needs. To splice is to copy a cut into a JPEG of its own.
"""
