"""`python -m rocal_py.reference`: writes the op reference, the JSON Schema and the stubs in a checkout."""

from pathlib import Path

from rocal_py.conversion.catalog import with_tables
from rocal_py.reference import SCHEMA
from rocal_py.reference.gallery import example_strip, illustrated_ops
from rocal_py.reference.page import ORIGINAL, page_text
from rocal_py.reference.schema import schema_text
from rocal_py.reference.stubs import stub_text

DOCS = SCHEMA.parents[1] / "docs"


def texts() -> dict[Path, str]:
    """Returns the text that each generated file should have, by its path."""
    stubs = SCHEMA.with_name("signatures")
    guide = DOCS / "converting.md"
    return {
        SCHEMA: schema_text(),
        DOCS / "ops.md": page_text(),
        guide: with_tables(guide.read_text(encoding="utf-8")),
        **{stubs / f"{prefix or 'ops'}.pyi": stub_text(prefix) for prefix in ("", "readers", "decoders")},
    }


def main() -> None:
    """Writes the generated text files, and replaces the example images in docs/ops."""
    if not (DOCS / "ops.md").exists():
        raise SystemExit("run this in a checkout of rocal_py, installed with `pip install --editable .`")
    images = {ORIGINAL: example_strip(None)} | {op.name: example_strip(op) for op in illustrated_ops()}
    for path, text in texts().items():
        path.write_text(text, encoding="utf-8", newline="\n")
    for path in (DOCS / "ops").glob("*.jpg"):
        path.unlink()
    for name, image in images.items():
        image.save(DOCS / "ops" / f"{name}.jpg", quality=85, optimize=True)


if __name__ == "__main__":
    main()
