"""Render HTML templates, with users' text escaped."""

from pathlib import Path
from typing import Any

import jinja2


def render_template(template: Path, **values: Any) -> str:
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    environment.filters["cell"] = _format_cell
    environment.policies["json.dumps_kwargs"] = {}
    return environment.from_string(template.read_text()).render(values)


def _format_cell(value: Any) -> str:
    if isinstance(value, float):
        return "" if value != value else f"{value:.3f}"
    if isinstance(value, list | tuple):
        return ", ".join(map(_format_cell, value))
    text = "" if value is None else str(value)
    return text if len(text) <= 120 else f"{text[:119]}…"
