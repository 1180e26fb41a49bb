"""`rocal-py check`: decodes a whole data set, to count its formats, sizes and classes and find bad files."""

import math
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from rocal_py.codecs import open_image
from rocal_py.codecs.pillow import open_with_pillow
from rocal_py.errors import DecodeError, SourceError
from rocal_py.sources.encoded import EncodedSource
from rocal_py.system.machine import usable_cores

_MAX_QUEUED_FILES = 1024


@dataclass
class CheckResult:
    """The findings of `check_dataset`."""

    bad: list[str] = field(default_factory=list)
    """An error message for each bad file."""
    formats: Counter[str] = field(default_factory=Counter)
    sizes: Counter[tuple[int, int]] = field(default_factory=Counter)
    """The number of good files of each width and height, as stored."""
    classes: Counter[str] = field(default_factory=Counter)
    """The number of good files in each class."""

    def report(self) -> str:
        """Returns the findings as text, with a section each for formats, sizes, classes and bad files."""
        sizes = sorted(self.sizes.elements(), key=math.prod)
        picks = {"smallest": 0, "median": len(sizes) // 2, "largest": -1} if sizes else {}
        sections = {
            "Formats": [f"{count:>9,}  {name}" for name, count in self.formats.most_common()],
            "Sizes": [f"{name:>9}  {sizes[index][0]} × {sizes[index][1]}" for name, index in picks.items()],
            "Classes": [f"{count:>9,}  {name}" for name, count in self.classes.items()],
            "Bad files": [f"  {message}" for message in self.bad] or ["  none"],
        }
        return "\n".join(line for title, lines in sections.items() for line in (title, *lines))


def check_dataset(source: EncodedSource, advance: Callable[[], None]) -> CheckResult:
    """Decodes every file in full, on all usable cores. `advance` is called after each file."""
    result = CheckResult(classes=Counter(dict.fromkeys(source.classes, 0)))
    with ThreadPoolExecutor(usable_cores()) as pool:
        for start in range(0, len(source), _MAX_QUEUED_FILES):
            ids = range(start, min(start + _MAX_QUEUED_FILES, len(source)))
            outcomes = pool.map(lambda sample: _inspect(source, sample), ids)
            for sample, outcome in zip(ids, outcomes, strict=True):
                advance()
                if isinstance(outcome, str):
                    result.bad.append(outcome)
                    continue
                label = int(source.labels[sample])
                format, size = outcome
                result.formats[format] += 1
                result.sizes[size] += 1
                result.classes[source.classes[label] if source.classes else str(label)] += 1
    return result


def _inspect(source: EncodedSource, sample: int) -> tuple[str, tuple[int, int]] | str:
    """Decodes one file, and returns its format and size, or an error message if the file is bad."""
    try:
        data = source.read(sample)
        image = open_image(data)
        image.decode(None, "rgb")
    except SourceError as error:
        return str(error)
    except DecodeError as error:
        return f"{source.name(sample)}: {error}"
    with open_with_pillow(data) as header:
        return f"{header.format} {header.mode}", (image.width, image.height)
