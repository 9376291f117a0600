"""HTML for notebooks. All text is escaped here."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from html import escape

# Jupyter would typeset whatever stands between two dollar signs.
_NO_MATH = "tex2jax_ignore mathjax_ignore"
_INKS = {
    "bold": "font-weight: bold",
    "faint": "opacity: 0.55",
    "red": "color: #dc2626",
    "green": "color: #16a34a",
    "cyan": "color: #0891b2",
}


def frame_html(frame: Iterable[Iterable[Sequence[str]]]) -> str:
    """A frame of the live view: lines of [text, ink]."""
    lines = (
        "".join(f'<span style="{_INKS.get(ink, "")}">{escape(text)}</span>' for text, ink in line)
        for line in frame
    )
    body = "\n".join(lines).rstrip()
    return f'<pre class="{_NO_MATH}" style="line-height: 1.3; white-space: pre">{body}</pre>'


def results_html(caption: str, rows: Sequence[Sequence[str]], report: str) -> str:
    """`rows` begin with the heading. The report's scripts and styles stay inside their frame."""
    heading, *body = (
        "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in row) + "</tr>"
        for tag, row in zip(["th", *["td"] * len(rows)], rows)
    )
    return (
        f'<div class="{_NO_MATH}"><p>{escape(caption)}</p>'
        f'<div style="overflow-x: auto"><table class="dataframe"><thead>{heading}</thead>'
        f"<tbody>{''.join(body)}</tbody></table></div>"
        '<iframe title="The report" sandbox="allow-scripts allow-downloads" '
        'style="width: 100%; height: 760px; margin-top: 1em; border: 0" '
        f'srcdoc="{escape(report)}"></iframe></div>'
    )
