"""The manual's pages, and the examples in them."""

import difflib
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]

_SHELLS = ("", "sh", "bash", "shell", "console")
_WORD = re.compile(r"""(?:'[^']*'|"[^"]*"|[^\s'"])+""")
_OPTIONAL = re.compile(r"(?<=\s)\[(-[^\]]*)\]")
_BEFORE_A_COMMAND = ("&&", "||", ";", "|", "--", "-m")


@dataclass(frozen=True)
class Example:
    place: str
    language: str
    """shell or python"""
    text: str


@dataclass(frozen=True)
class Page:
    path: Path

    @property
    def name(self):
        return f"{self.path.parent.name}/{self.path.name}".removeprefix(f"{ROOT.name}/")

    @cached_property
    def text(self):
        """As Markdown. In a recipe's opening comment, the indented lines are the code."""
        text = self.path.read_text()
        if self.path.suffix == ".md":
            return text
        lines = [line[2:] for line in re.match(r"(#.*\n)*", text)[0].splitlines()]
        return "".join(f"  {line}\n" if line[:1] == " " else f"\n{line}\n\n" for line in lines)

    @cached_property
    def tokens(self):
        """In reading order, with each paragraph followed by its parts."""
        blocks = MarkdownIt().enable("table").parse(self.text)
        return [token for block in blocks for token in (block, *(block.children or ()))]

    @property
    def spans(self):
        return [token.content for token in self.tokens if token.type == "code_inline"]

    def blocks(self, language):
        return [token.content for token in self.tokens if token.info == language]

    @cached_property
    def examples(self):
        """Each line of a shell block, each Python block, and each call of mmaudit in the prose."""
        found, place = [], self.name
        for token in self.tokens:
            if token.map and self.path.suffix == ".md":
                place = f"{self.name}:{token.map[0] + 1}"
            is_call = token.type == "code_inline" and re.match(r"mmaudit\.\w+\(.", token.content)
            if is_call or token.info in ("python", "py"):
                found.append(Example(place, "python", token.content))
            elif token.type in ("fence", "code_block") and token.info in _SHELLS:
                lines = token.content.replace("\\\n", " ").splitlines()
                if any(line.startswith("$ ") for line in lines):
                    lines = [line[2:] for line in lines if line.startswith("$ ")]
                found += [Example(place, "shell", line) for line in lines]
        return found


def readings(line):
    """The line without its `[--optional parts]`, and with them."""
    return list(dict.fromkeys([_OPTIONAL.sub("", line), _OPTIONAL.sub(r"\1", line)]))


def commands(line):
    """The words of each command in a shell line, still quoted. `...` stands for more of a kind."""
    found = [[]]
    for word in _WORD.findall(line):
        if word.startswith("#"):
            break
        if word in _BEFORE_A_COMMAND:
            found.append([])
        elif word != "..." and (found[-1] or not re.match(r"\w+=", word)):
            found[-1].append(word)
    return [words for words in found if words]


def is_mmaudit(program):
    name = Path(program).name
    is_typo = name != "mmaudit" and difflib.get_close_matches(name, ["mmaudit"], cutoff=0.8)
    assert not is_typo, f"{program} is misspelt"
    return name == "mmaudit"


PAGES = [
    Page(path)
    for pattern in ("README.md", "docs/*.md", "pipelines/*.yaml")
    for path in sorted(ROOT.glob(pattern))
]
