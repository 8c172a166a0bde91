"""Self-contained HTML pages from the templates. Every value is escaped."""

import functools
from pathlib import Path
from typing import Any

TEMPLATES = Path(__file__).parent / "templates"


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(**values)


@functools.cache
def _environment() -> Any:
    """It is kept, so that a template is compiled once."""
    # Jinja is imported here, so that `--help` does not wait for it.
    from jinja2 import Environment, FileSystemLoader, StrictUndefined, select_autoescape

    environment = Environment(
        loader=FileSystemLoader(TEMPLATES),
        autoescape=select_autoescape(["html"]),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["score"] = format_score
    environment.filters["rounded"] = lambda value: "–" if value is None else f"{value:.2f}"
    environment.filters["cell"] = format_cell
    environment.filters["interval"] = format_interval
    environment.filters["words"] = lambda name: name.replace("_", " ")
    environment.filters["heading"] = lambda name: name[:1].upper() + name[1:]
    environment.filters["window"] = window_in_words
    environment.filters["count"] = "{:,}".format
    environment.filters["percent"] = lambda share, digits=1: "–" if share is None else f"{share:.{digits}%}"
    return environment


def format_score(value: float | None) -> str:
    return "–" if value is None else f"{value:.3f}"


def format_cell(value: float | int | str | None) -> str:
    """A count is an int, and a score a float."""
    if isinstance(value, str):
        return value
    if isinstance(value, int):
        return f"{value:,}"
    return format_score(value)


def format_interval(bounds: list[float] | None) -> str:
    return "–" if bounds is None else f"{bounds[0]:.3f} to {bounds[1]:.3f}"


def window_in_words(window: dict[str, Any]) -> str:
    """Describes the window of a manifest's settings."""
    if not window["has_times"]:
        return "the whole log, which has no times"
    if window["start"]:
        words = f"{window['start']} to {window['end']} UTC"
    else:
        words = f"each user's busiest {window['days']} days"
    if window["next"]:
        words += f", and the next {window['days']} days"
    return words
