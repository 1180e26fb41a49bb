"""Generates the op reference page, the JSON Schema and the type stubs from the ops' declarations.

`python -m rocal_py.reference` writes them all again.
"""

from pathlib import Path

SCHEMA = Path(__file__).parents[1] / "pipeline.schema.json"
