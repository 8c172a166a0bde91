"""Tells the scripts that have no spaces between words."""

import re

_HAN = re.compile(r"[\u3400-\u9fff]")


def is_chinese(text: str) -> bool:
    return bool(_HAN.search(text))
