import re
import shlex
from pathlib import Path

import pytest

from docs import reference
from tui.cli import main

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
parametrize_pages = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def extract_examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", list(filter(extract_examples, PAGES)), ids=lambda page: page.name)
def test_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {}
    for example in extract_examples(page):
        exec(compile(example, page.name, "exec"), namespace)


def test_commands_in_the_docs_parse():
    text = "\n".join(page.read_text() for page in PAGES).replace("\\\n", " ")
    lines = re.findall(r"(?:^ *|`)graphlearn-tui ([a-z][^`\n]*)", text, re.MULTILINE)
    commands = [shlex.split(line, comments=True) for line in lines if not re.search(r"[\[|<>$]|\.\.\.|  ", line)]
    commands = [tokens for tokens in commands if tokens[0] in main.commands and len(tokens) > 1]
    assert len(commands) > 10
    for name, *arguments in commands:
        main.commands[name].make_context(name, arguments)


def extract_anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@parametrize_pages
def test_link_targets_exist(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in extract_anchors(target), f"{path}#{anchor}"


def test_the_reference_is_current():
    assert reference.PAGE_PATH.read_text() == reference.build_page(), "run: python -m docs.reference"
