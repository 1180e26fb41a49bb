"""JPEG decoding. Compiled code decodes windows of baseline files, and libjpeg-turbo all other kinds.

The terms used in this package, most of which docs/decoding.md explains further:

- A segment is a section of the file that starts with a marker: 0xFF and one more byte.
- A scan is a sequence of coded blocks. A block is 8 × 8 values of one component (Y, Cb or Cr, say).
- A block has one DC coefficient, coded as the difference from the block before, and 63 AC coefficients.
- An MCU (minimum coded unit) is the blocks of all components that cover one small rectangle.
- A cut is the rectangle of MCUs that a window needs.
- A cursor is a place at which a scan is being read. The CPU reads at several at once.
"""
