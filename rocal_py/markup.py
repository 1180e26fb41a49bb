"""HTML and SVG, built as trees, so that a file or class name in them is always text."""

from xml.etree.ElementTree import Element, tostring

INK, FAINT_INK, RULE, PAPER, CARD, ACCENT = "#242430", "#707080", "#c8c8d4", "#f4f4f7", "#ffffff", "#3b6fd4"


def printable(text: str) -> str:
    """One line with no control characters, and none of the lone surrogates of an undecodable file name."""
    return "".join(letter if letter.isprintable() else "\ufffd" for letter in " ".join(text.split()))


def element(tag: str, *content: Element | str, **attributes: object) -> Element:
    """`content` is one text, or elements. An attribute's underscores become hyphens."""
    made = Element(
        tag, {name.rstrip("_").replace("_", "-"): printable(str(value)) for name, value in attributes.items()}
    )
    for part in content:
        if isinstance(part, str):
            made.text = printable(part)
        else:
            made.append(part)
    return made


def html(*content: Element | str, style: str = "") -> str:
    """The classes keep Jupyter from typesetting what stands between two dollar signs."""
    root = element("div", *content, class_="tex2jax_ignore mathjax_ignore", style=style)
    return tostring(root, "unicode", "html")


def svg(width: float, height: float, *content: Element) -> str:
    """It brings its own background, so that it reads in a dark theme too."""
    background = element("rect", width=width, height=height, rx=6, fill=CARD)
    look = {"font_family": "ui-monospace, Menlo, Consolas, monospace", "font_size": 12, "fill": INK}
    size = {"width": width, "height": height, "viewBox": f"0 0 {width} {height}"}
    root = element("svg", background, *content, xmlns="http://www.w3.org/2000/svg", **size, **look)
    return tostring(root, "unicode")
