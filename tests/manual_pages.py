"""Read the examples in the manual."""

import re
import shlex
from pathlib import Path

ROOT = Path(__file__).parents[1]


def read_code_blocks(page, language):
    pattern = rf"^```{language}\n(.*?)^```"
    return re.findall(pattern, (ROOT / page).read_text(), re.MULTILINE | re.DOTALL)


def read_commands(page):
    """Return the arguments of each walklore command on `page`."""
    lines = "".join(read_code_blocks(page, "sh")).replace("\\\n", "").splitlines()
    commands = (shlex.split(line, comments=True) for line in lines)
    return [command[1:] for command in commands if command[:1] == ["walklore"]]
