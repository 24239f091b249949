"""What the manual names without running it exists: options, scripts, files and headings."""

import argparse
import ast
import re
from contextlib import suppress
from functools import cache
from itertools import pairwise, product
from urllib.parse import unquote, urlsplit

import pytest

from mmaudit.catalog import COMMANDS, GROUPS, load_command
from mmaudit.cli.options import click_command
from tests.manual.pages import PAGES, ROOT, Page, commands, readings

OTHER_PROGRAMS_OPTIONS = {
    "lmms-eval": "--include_path --log_samples --output_path --tasks",
    "ray": "--address --generate --head --min-nodes --num-cpus --num-gpus",
    "sbatch": "--cpus-per-task --gpus-per-task --nodes --ntasks-per-node",
}

_OPTION = re.compile(r"(?<![\w-])--[a-z][\w-]*")

pytestmark = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@cache
def options_of(name):
    parameters = click_command(name, load_command(name)).params
    return {"--help", *(flag for p in parameters for flag in (*p.opts, *p.secondary_opts))}


@cache
def known_options():
    scripts = "".join(path.read_text() for path in ROOT.glob("benchmarks/*.py"))
    known = {"--version", *re.findall(r'add_argument\(\s*"(--[\w-]+)"', scripts)}
    return known.union(*map(options_of, COMMANDS), *map(str.split, OTHER_PROGRAMS_OPTIONS.values()))


def test_options_exist(page):
    code = [token.content for token in page.tokens if token.type != "inline"]
    assert set(_OPTION.findall("\n".join(code))) - known_options() == set()


def test_commands_in_the_prose_exist_with_their_options(page):
    for span in page.spans:
        line = span.removeprefix("mmaudit ")
        if name := next((name for name in COMMANDS if f"{line} ".startswith(f"{name} ")), None):
            assert set(_OPTION.findall(line)) <= options_of(name), span
        elif line != span:
            assert line in (*GROUPS, "--help", "--version") or line[0].isupper(), span


def test_scripts_exist_with_their_arguments(page):
    for line in (*page.spans, *(example.text for example in page.examples)):
        if found := re.search(r"python3? -m ((?:benchmarks|manifests)\.[a-z].*)", line):
            for reading in readings(found[1]):
                module, *words = commands(reading)[0]
                source = (ROOT / f"{module.replace('.', '/')}.py").read_text()
                assert '__name__ == "__main__"' in source, line
                for arguments in product(*(word.split("|") for word in words)):
                    check_arguments(source, arguments, is_whole=" ... " not in line)


def check_arguments(source, arguments, is_whole):
    """From a script's source, since importing it would need its peers."""
    nodes = list(ast.walk(ast.parse(source)))
    calls = [node for node in nodes if isinstance(node, ast.Call)]
    declared = [call for call in calls if getattr(call.func, "attr", "") == "add_argument"]
    if declared:
        parser = argparse.ArgumentParser(allow_abbrev=False)
        parser.error = pytest.fail
        for call in declared:
            settings = {}
            for keyword in call.keywords:
                with suppress(ValueError):
                    settings[keyword.arg] = ast.literal_eval(keyword.value)
            names = list(map(ast.literal_eval, call.args))
            if is_whole or names[0].startswith("-"):
                parser.add_argument(*names, **settings)
        parser.parse_args(arguments)
        arguments = arguments[:1]  # a part's name, if its choices are computed
    known = {node.name for node in nodes if isinstance(node, ast.FunctionDef)}
    known |= {node.value for node in nodes if isinstance(node, ast.Constant)}
    assert {word for word in arguments if re.fullmatch("[a-z_-]+", word)} <= known


def test_links_lead_somewhere(page):
    for token in page.tokens:
        link = urlsplit(token.attrs.get("href") or token.attrs.get("src") or "")
        if link.scheme or not (link.path or link.fragment):
            continue
        target = page.path.parent / unquote(link.path) if link.path else page.path
        assert target.exists(), link.geturl()
        assert not link.fragment or link.fragment in anchors(target), link.geturl()


@cache
def anchors(path):
    """As GitHub makes them from the headings."""
    tokens = pairwise(Page(path).tokens)
    headings = [text.content for opening, text in tokens if opening.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}
