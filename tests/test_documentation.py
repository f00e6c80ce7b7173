"""The examples in the README, the docs and the docstrings run, and the links lead somewhere.

A page's examples run in order in one empty folder: each `python` block, and each line of a
`console` block that starts with `$ `. A `toml` block is a problem that must load, and is saved
first if it starts with `# file: NAME`.
"""

import doctest
import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import pmca_sdp as pm

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page):
    return re.findall(r"^```(python|console|toml)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda p: p.name)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    names = {"__name__": "example"}
    for language, text in blocks(page):
        if language == "python":
            exec(compile(text, page.name, "exec"), names)
        elif language == "toml":
            if named := re.match(r"# file: (\S+)", text):
                Path(named[1]).write_text(text, "utf-8")
            assert pm.load_problem(tomllib.loads(text)).arms.dim > 0
        else:
            for line in re.findall(r"^\$ (.*)", text, re.M):
                done = subprocess.run(line, shell=True, capture_output=True, text=True)
                assert done.returncode == 0, f"{line}\n{done.stderr}"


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
