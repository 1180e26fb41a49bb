"""Tools for inspecting pipelines and data sets: previews, diagrams, sliders, timings, checks and export."""
