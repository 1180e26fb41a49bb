"""Builds the HTML and SVG that notebooks display, and holds their colours.

The markup is built as element trees, so that a file name or a class name in it is always escaped as text.
"""

from xml.etree.ElementTree import Element, tostring

INK = "#242430"  # text
FAINT_INK = "#707080"  # secondary text
RULE = "#c8c8d4"  # lines
PAPER = "#f4f4f7"  # the background behind cards, and a diagram's stripes
CARD = "#ffffff"  # the background of a card or an SVG
ACCENT = "#3b6fd4"  # highlights


def printable(text: str) -> str:
    """Returns the text as one line, with U+FFFD in place of each unprintable character.

    Those include control characters, and the lone surrogates of an undecodable file name.
    """
    return "".join(char if char.isprintable() else "\ufffd" for char in " ".join(text.split()))


def element(tag: str, *content: Element | str, **attributes: object) -> Element:
    """Returns an HTML or SVG element, with its text and attribute values made printable.

    Args:
        tag: The element's name.
        *content: One text, or child elements.
        **attributes: In a name, trailing underscores are dropped and the others become hyphens.
    """
    result = Element(
        tag, {name.rstrip("_").replace("_", "-"): printable(str(value)) for name, value in attributes.items()}
    )
    for part in content:
        if isinstance(part, str):
            result.text = printable(part)
        else:
            result.append(part)
    return result


def html(*content: Element | str, style: str = "") -> str:
    """Returns the HTML of a `div` around the content.

    The div's classes keep Jupyter from typesetting the text between two dollar signs as maths.
    """
    root = element("div", *content, class_="tex2jax_ignore mathjax_ignore", style=style)
    return tostring(root, "unicode", "html")


def svg(width: float, height: float, *content: Element) -> str:
    """Returns the text of an SVG image. It has its own background, so that it reads in a dark theme too."""
    background = element("rect", width=width, height=height, rx=6, fill=CARD)
    style = {"font_family": "ui-monospace, Menlo, Consolas, monospace", "font_size": 12, "fill": INK}
    size = {"width": width, "height": height, "viewBox": f"0 0 {width} {height}"}
    root = element("svg", background, *content, xmlns="http://www.w3.org/2000/svg", **size, **style)
    return tostring(root, "unicode")
