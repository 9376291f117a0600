"""The examples in the README and the manual."""

import re

from harness import ROOT

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]


def examples(page, language):
    text = next(each for each in PAGES if each.stem == page).read_text()
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.M | re.S)


def write_tutorial(folder):
    page = (ROOT / "docs/tutorial.md").read_text()
    for name, content in re.findall(r"^`(\S+)`:\n\n```\w+\n(.*?)```", page, re.M | re.S):
        (folder / name).write_text(content)
