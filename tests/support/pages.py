"""Looks at a page as someone would who has a phone, dark mode or a screen reader."""

from pathlib import Path

_FAULTS = Path(__file__).with_name("page_faults.js").read_text()


def faults_of(page):
    """What is cut off, faint, unnamed or out of a keyboard's reach, and any script's error or request."""
    faults = []
    for width, scheme in ((1400, "light"), (360, "dark")):
        page.set_viewport_size({"width": width, "height": 800})
        page.emulate_media(color_scheme=scheme)
        faults += [f"{width}, {scheme}. {fault}" for fault in page.evaluate(_FAULTS)]
    return faults + page.problems
