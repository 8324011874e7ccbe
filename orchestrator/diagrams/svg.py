"""SVG markup. All text reaches a picture through `tag` and `escaped`."""

import re
from html import escape

from processes.engine.layout import Bounds

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_SPECIAL = re.compile(f"[&<>\"']|{_NOT_XML.pattern}")


def escaped(text: str) -> str:
    return escape(_NOT_XML.sub("\ufffd", text)) if _SPECIAL.search(text) else text


def number(value: float) -> str:
    return f"{value:.1f}".removesuffix(".0")


def tag(name: str, classes: str = "", inner: str = "", /, **attributes: str | float) -> str:
    """`inner` is markup. An attribute that is empty is left out."""
    written = f' class="{escaped(" ".join(classes.split()))}"' if classes.strip() else ""
    for key, value in attributes.items():
        if value != "":
            text = escaped(value) if isinstance(value, str) else number(value)
            written += f' {key.replace("_", "-")}="{text}"'
    return f"<{name}{written}>{inner}</{name}>" if inner else f"<{name}{written}/>"


def title(text: str) -> str:
    return tag("title", "", escaped(text))


def rect(classes: str, box: Bounds, radius: float = 0) -> str:
    return tag("rect", classes, x=box.x, y=box.y, width=box.width, height=box.height, rx=radius or "")
