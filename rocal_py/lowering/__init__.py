"""Lowering: the building blocks with which an op turns its arguments into steps of the plan.

Most functions here take an `Image`, add steps for all samples of a chunk, and return a new `Image`. The
pixels are computed later, when a back end runs the plan.
"""
