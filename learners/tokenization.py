"""Split text into words."""

import re

# Chinese and Japanese are written without spaces, so each of their characters is a word.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(f"[{_UNSPACED}]|[^\\W{_UNSPACED}]+")


def split_words(text: str) -> list[str]:
    return _WORD.findall(text.casefold())
