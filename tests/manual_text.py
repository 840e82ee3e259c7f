"""The commands and code in Markdown files."""

import re
import shlex
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
FENCE = re.compile(r"^ *```(\w*)\n(.*?)^ *```", re.MULTILINE | re.DOTALL)
_CALL = re.compile(r"(?:^|[|;&(]|\b(?:do|then|time|xargs|parallel) )\s*(?:\$ |\w+=\S* )*seld +(?=[a-z-])")


def code_blocks(path, *languages):
    return [code for language, code in FENCE.findall(path.read_text("utf-8")) if language in languages]


def seld_lines(script):
    """The lines that run `seld`, with continued lines joined."""
    return [line for line in script.replace("\\\n", " ").splitlines() if _CALL.search(line.strip())]


def seld_arguments(line):
    """The arguments of each `seld` in a line of shell."""
    line = line.strip()
    for call in _CALL.finditer(line):
        words = shlex.shlex(re.sub(r"\d>", ">", line[call.end() :]), posix=True, punctuation_chars=True)
        words.whitespace_split = True
        arguments = []
        for word in words:
            if word[:1] in set("|;&<>)"):
                break
            arguments.append(word)
        yield arguments
