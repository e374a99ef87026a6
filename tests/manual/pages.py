"""The manual's pages, and the fenced blocks in them."""

import re
from typing import NamedTuple

from daemons import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCED = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
HEADING = re.compile(r"^#+ (.*)", re.MULTILINE)


class Block(NamedTuple):
    place: str  # "tls#clients": the page, and the anchor of the heading above it
    language: str
    text: str


def prose(text):
    return FENCED.sub("", text)


def anchors(text):
    return [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in HEADING.findall(prose(text))]


def blocks_of(page):
    text = page.read_text()
    for found in FENCED.finditer(text):
        yield Block(f"{page.stem}#{anchors(text[: found.start()])[-1]}", *found.groups())


BLOCKS = [block for page in PAGES for block in blocks_of(page)]


def blocks(place, language):
    found = [one.text for one in BLOCKS if (one.place, one.language) == (place, language)]
    assert found, f"there is no {language} block at {place}"
    return found


def replaced(text, old, new):
    """For what an example names and a test must not touch. It fails rather than leave that in."""
    assert old in text, f"{old} is not in {text}"
    return text.replace(old, str(new))
