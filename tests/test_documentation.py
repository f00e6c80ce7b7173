"""The examples in the README, the docs and the docstrings run, and the links lead somewhere.

A page's examples run in order in one empty folder: each `python` block, and each line of a
`console` block that starts with `$ `. What the page shows below such a line must be its output,
with numbers to four digits; a line `…` stands for any lines. Where a comment on the command says
that figures differ, only the words must agree, and warnings may follow. A `toml` block is a problem
that must load, and is saved first if it starts with `# file: NAME`. A `text` block with a title is
saved under that name.
"""

import doctest
import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path
from subprocess import PIPE, STDOUT

import pytest

import pmca_sdp as pm

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
NUMBER = re.compile(r"(-?\d+\.?\d*(?:e[-+]\d+)?)")


def blocks(page):
    fenced = r'^```(python|console|toml|text title=".*?")\n(.*?)^```'
    return re.findall(fenced, page.read_text("utf-8"), re.M | re.S)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda p: p.name)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    names = {"__name__": "example"}
    for language, text in blocks(page):
        if language == "python":
            exec(compile(text, page.name, "exec"), names)
        elif language.startswith("text"):
            Path(language.split('"')[1]).write_text(text, "utf-8")
        elif language == "toml":
            if named := re.match(r"# file: (\S+)", text):
                Path(named[1]).write_text(text, "utf-8")
            assert pm.arm_set(tomllib.loads(text)).dim > 0
        else:
            for line, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", text, re.M):
                done = subprocess.run(line, shell=True, stdout=PIPE, stderr=STDOUT, text=True)
                assert done.returncode == 0, f"{line}\n{done.stdout}"
                if line.endswith("# your figures will differ"):
                    printed = done.stdout.partition("Warning:")[0]
                    assert NUMBER.sub("N", printed) == NUMBER.sub("N", shown)
                    continue
                assert not shown.strip() or agrees(shown, done.stdout), f"{line}\n{done.stdout}"


def agrees(shown, printed):
    parts = [NUMBER.split(" ".join(part.split())) for part in re.split(r"(?m)^ *…$", shown)]
    pattern = ".*".join(NUMBER.pattern.join(map(re.escape, part[::2])) for part in parts)
    found = re.fullmatch(pattern, " ".join(printed.split()))
    numbers = [float(number) for part in parts for number in part[1::2]]
    return bool(found) and list(map(float, found.groups())) == pytest.approx(numbers, 1e-4, 1e-5)


def test_an_output_that_differs_is_noticed():
    assert agrees("τ* is 71.979\n…\nend\n", "τ* is  71.9791\nmore 3\nend\n")
    assert not agrees("τ* is 71.979\n", "τ* is 72.1\n")
    assert not agrees("Stop yes\n", "Stop no\n")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    links = re.findall(r"\]\(([^)#:]+)(?:#[^)]*)?\)", page.read_text("utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []


@pytest.mark.parametrize("name", [n for n in pm.__all__ if ">>>" in getattr(pm, n).__doc__])
def test_the_docstring_examples_hold(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    public = {name: getattr(pm, name) for name in pm.__all__}
    runner = doctest.DocTestRunner()
    for example in doctest.DocTestFinder().find(public[name], name, globs=public):
        runner.run(example)
    assert (runner.failures, runner.tries > 0) == (0, True)


def test_the_api_pages_have_every_public_name():
    text = "".join(page.read_text("utf-8") for page in (ROOT / "docs" / "api").glob("*.md"))
    assert set(re.findall(r"^::: pmca_sdp\.(\S+)", text, re.M)) == {*pm.__all__, "optuna.Sampler"}
