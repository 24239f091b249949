"""Somebody who does what a page says, in a scratch folder and with the stand-ins."""

import ast
import glob
import os
import re
import shlex
from dataclasses import dataclass, field
from pathlib import Path

from tests.manual import stand_ins
from tests.manual.pages import commands, is_mmaudit, readings
from tests.manual.python_names import GIVEN


@dataclass
class Reader:
    cli: object
    scratch: Path
    """No example may name a path outside it."""
    addresses: dict
    names: dict = field(default_factory=dict)
    stopped: list = field(default_factory=list)

    def follow(self, examples):
        for example in examples:
            try:
                getattr(self, example.language)(example.text)
            except BaseException as error:
                error.add_note(f"In the example at {example.place}:\n{example.text}")
                raise
        for arguments in self.stopped:
            self.cli(*arguments)

    def shell(self, line):
        for reading in readings(stand_ins.replaced(line, **self.addresses)):
            for program, *words in commands(reading):
                if program == "cd":
                    os.chdir(*self._arguments(words))
                elif is_mmaudit(program):
                    self._mmaudit(stand_ins.smaller(self._arguments(words)))

    def python(self, code):
        tree = ast.parse(stand_ins.replaced(code, **self.addresses))
        for node in ast.walk(tree):
            match node:
                case ast.Constant(str(text)):
                    self._check_is_near(text)
                case ast.keyword("ray_address", value):
                    self._check_is_the_cluster(ast.literal_eval(value))
                case ast.Name(name, ast.Load()) if name in GIVEN and name not in self.names:
                    self.names[name] = GIVEN[name]()
        exec(compile(tree, "<example>", "exec"), self.names)

    def _mmaudit(self, arguments):
        for address in re.findall(r"--ray-address[ =](\S+)", " ".join(arguments)):
            self._check_is_the_cluster(address)
        advice = next(filter(None, map(stand_ins.STOPPING.get, arguments)), None)
        if advice and arguments not in self.stopped:
            assert advice in self.cli.error(*arguments)
            self.stopped.append(arguments)
        else:
            print(f"$ mmaudit {shlex.join(arguments)}\n{self.cli(*arguments).output}")

    def _arguments(self, words):
        """As a shell would pass them."""
        arguments = []
        for word in words:
            (text,) = shlex.split(word)
            self._check_is_near(text)
            matches = sorted(glob.glob(word)) if text == word else []  # noqa: PTH207
            arguments += matches or [text]
        return arguments

    def _check_is_near(self, text):
        allowed = ("hf://", *filter(None, map(self.addresses.get, ("chat", "bucket"))))
        for url in re.findall(r"\w+://\S*", text):
            assert url.startswith(allowed), f"{url} has no stand-in"
        for path in text.split("="):
            is_within = Path(path).expanduser().resolve().is_relative_to(self.scratch.resolve())
            assert is_within, f"{path} is outside the workspace"

    def _check_is_the_cluster(self, address):
        assert address == self.addresses.get("ray"), f"{address} has no stand-in"
