"""Decodes a whole data set, to find out what it holds and what in it is bad."""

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

_AT_ONCE = 1024


@dataclass
class Survey:
    bad: list[str] = field(default_factory=list)
    formats: Counter[str] = field(default_factory=Counter)
    sizes: Counter[tuple[int, int]] = field(default_factory=Counter)
    """Width and height, as stored."""
    classes: Counter[str] = field(default_factory=Counter)
    """Of the good files."""

    def report(self) -> str:
        sizes = sorted(self.sizes.elements(), key=math.prod)
        picks = {"smallest": 0, "median": len(sizes) // 2, "largest": -1} if sizes else {}
        sections = {
            "Formats": [f"{count:>9,}  {name}" for name, count in self.formats.most_common()],
            "Sizes": [f"{name:>9}  {sizes[at][0]} × {sizes[at][1]}" for name, at in picks.items()],
            "Classes": [f"{count:>9,}  {name}" for name, count in self.classes.items()],
            "Bad files": [f"  {message}" for message in self.bad] or ["  none"],
        }
        return "\n".join(line for title, lines in sections.items() for line in (title, *lines))


def survey(source: EncodedSource, advance: Callable[[], None]) -> Survey:
    found = Survey(classes=Counter(dict.fromkeys(source.classes, 0)))
    with ThreadPoolExecutor(usable_cores()) as pool:
        for start in range(0, len(source), _AT_ONCE):
            samples = range(start, min(start + _AT_ONCE, len(source)))
            for sample, facts in zip(samples, pool.map(lambda one: _look(source, one), samples), strict=True):
                advance()
                if isinstance(facts, str):
                    found.bad.append(facts)
                    continue
                label = int(source.labels[sample])
                found.formats[facts[0]] += 1
                found.sizes[facts[1]] += 1
                found.classes[source.classes[label] if source.classes else str(label)] += 1
    return found


def _look(source: EncodedSource, sample: int) -> tuple[str, tuple[int, int]] | str:
    """The format and the size, or what is wrong."""
    try:
        image = open_image(data := source.read(sample))
        image.decode(None, "rgb")
    except SourceError as error:
        return str(error)
    except DecodeError as error:
        return f"{source.name(sample)}: {error}"
    with open_with_pillow(data) as header:
        return f"{header.format} {header.mode}", (image.width, image.height)
