"""A DOCX file as blocks of Markdown, in the order of the page.

python-docx opens the package. Its own `text` leaves out tracked insertions, content controls and text
boxes, so the elements are walked here.
"""

import io
import re
from collections.abc import Iterator
from typing import Any

import docx
from docx.oxml import parse_xml
from docx.oxml.ns import qn

ONLY_PICTURES = "[This document holds only pictures, which were not read. Send them as images or in a PDF.]"

Element = Any
_PICTURE = "[picture]"
_MARKS = {"tab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-", "blip": _PICTURE, "imagedata": _PICTURE}
_MARKS |= {"chart": _PICTURE, "relIds": _PICTURE, "altChunk": "[an embedded document, which was not read]"}
# Properties, what was deleted or moved away, and the second copy of a text box.
_SKIPPED = {"pPr", "rPr", "sdtPr", "del", "moveFrom", "Fallback"}
_ROMAN = {"c": 100, "xc": 90, "l": 50, "xl": 40, "x": 10, "ix": 9, "v": 5, "iv": 4, "i": 1}


def blocks(file: io.BytesIO) -> Iterator[str]:
    document = docx.Document(file)
    parts: dict[str, list[Element]] = {}
    for link in document.part.rels.values():
        kind = link.reltype.rpartition("/")[2]
        if kind in ("styles", "numbering", "header", "footer", "footnotes", "endnotes"):
            parts.setdefault(kind, []).append(parse_xml(link.target_part.blob))
    reader = _Reader(parts.get("styles", []), parts.get("numbering", []))
    body = list(reader.blocks(document.element.body))
    if body and not any(re.search(r"\w", block.replace(_PICTURE, "")) for block in body):
        body = [ONLY_PICTURES] if any(_PICTURE in block for block in body) else body
    yield from body
    for kind in ("footnotes", "endnotes"):
        for note in (note for part in parts.get(kind, []) for note in part):
            if text := " ".join(reader.blocks(note)):
                yield f"[^{kind[0]}{note.get(qn('w:id'))}]: {text}"
    for kind in ("header", "footer"):
        texts = dict.fromkeys(" ".join(reader.blocks(part)) for part in parts.get(kind, []))
        yield from (f"Page {kind}: {text}" for text in texts if text)


class _Reader:
    def __init__(self, styles: list[Element], numbering: list[Element]) -> None:
        self._styles = _by(styles, "style", "styleId")
        self._lists = _by(numbering, "num", "numId")
        self._designs = _by(numbering, "abstractNum", "abstractNumId")
        # For each design of list, the last number at each level.
        self._counts: dict[str, dict[int, int]] = {}
        self._begun: set[tuple[str, int]] = set()

    def blocks(self, parent: Element) -> Iterator[str]:
        for child in parent.iterchildren("{*}*"):
            if _name(child) == "tbl":
                yield "\n".join(map(self._row, _nearest(child, "tr")))
            elif _name(child) in ("p", "altChunk"):
                if text := _text(child).strip():
                    yield self._prefix(child) + text
            elif _name(child) not in _SKIPPED:
                yield from self.blocks(child)

    def _row(self, row: Element) -> str:
        cells = [""] * min(63, int(_value(row, "trPr/gridBefore") or 0))
        for cell in _nearest(row, "tc"):
            cells.append(" ".join(" ".join(self.blocks(cell)).split()).replace("|", "\\|"))
            cells += [""] * (min(63, int(_value(cell, "tcPr/gridSpan") or 1)) - 1)
        return f"| {' | '.join(cells)} |"

    def _prefix(self, paragraph: Element) -> str:
        style = self._styles.get(_value(paragraph, "pPr/pStyle"))
        list_id, level = (
            _value(paragraph, path) or _value(style, path) for path in ("pPr/numPr/numId", "pPr/numPr/ilvl")
        )
        label = self._label(list_id, min(8, int(level or 0)))
        if heading := re.fullmatch(r"heading ([1-9])|title", _value(style, "name").lower()):
            return f"{'#' * int(heading[1] or 1)} {label.lstrip()}"
        return label

    def _label(self, list_id: str, level: int) -> str:
        its_list = self._lists.get(list_id)
        design = _value(its_list, "abstractNumId")
        levels = _by([self._designs[design]], "lvl", "ilvl") if design in self._designs else {}
        if (own := levels.get(str(level))) is None or _value(own, "numFmt") == "none":
            return ""
        if _value(own, "numFmt") == "bullet":
            return f"{'  ' * level}- "
        counts = {at: count for at, count in self._counts.get(design, {}).items() if at <= level}
        counts[level] = counts[level] + 1 if level in counts else int(_value(own, "start") or 1)
        restart = _value(_by([its_list], "lvlOverride", "ilvl").get(str(level)), "startOverride")
        if restart and (list_id, level) not in self._begun:
            counts[level] = int(restart)
        self._counts[design] = counts
        self._begun.add((list_id, level))

        def number(place: re.Match[str]) -> str:
            at = int(place[1]) - 1
            return _spelt(counts.get(at, 1), _value(levels.get(str(at)), "numFmt"))

        return f"{'  ' * level}{re.sub('%([1-9])', number, _value(own, 'lvlText'))} "


def _spelt(number: int, format: str) -> str:
    text = str(number)
    if format.endswith("Letter") and 0 < number <= 26:
        text = chr(ord("a") + number - 1)
    elif format.endswith("Roman") and 0 < number < 400:
        text = ""
        for letters, worth in _ROMAN.items():
            times, number = divmod(number, worth)
            text += letters * times
    return text.upper() if format.startswith("upper") else text


def _text(element: Element) -> str:
    name = _name(element)
    if name == "t":
        return element.text or ""
    if name in ("footnoteReference", "endnoteReference"):
        return f"[^{name[0]}{element.get(qn('w:id'))}]"
    if name in _MARKS or name in _SKIPPED:
        return _MARKS.get(name, "")
    text = "".join(map(_text, element.iterchildren("{*}*")))
    # A text box puts paragraphs inside a paragraph.
    return f"\n{text}\n" if name == "p" else text


def _name(element: Element) -> str:
    return str(element.tag).rpartition("}")[2]


def _nearest(parent: Element, name: str) -> Iterator[Element]:
    """Its children of this name, even inside content controls."""
    for child in parent.iterchildren("{*}*"):
        yield from [child] if _name(child) == name else _nearest(child, name)


def _value(element: Element | None, path: str) -> str:
    found = None if element is None else element.find("/".join(qn(f"w:{step}") for step in path.split("/")))
    return "" if found is None else str(found.get(qn("w:val"), ""))


def _by(parents: list[Element], name: str, key: str) -> dict[str, Element]:
    return {it.get(qn(f"w:{key}")): it for parent in parents for it in parent.iterchildren(qn(f"w:{name}"))}
