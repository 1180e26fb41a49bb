"""What derives from the ops' declarations: the reference page, the JSON Schema and the type stubs.

`python -m rocal_py.reference` writes them all again.
"""

from pathlib import Path

SCHEMA = Path(__file__).parents[1] / "pipeline.schema.json"
