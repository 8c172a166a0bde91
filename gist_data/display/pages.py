"""Self-contained HTML pages from the templates. Every value is escaped."""

from pathlib import Path
from typing import Any

TEMPLATES = Path(__file__).parent / "templates"


def render(template: str, **values: Any) -> str:
    from jinja2 import Environment, FileSystemLoader, StrictUndefined, select_autoescape  # not for `--help`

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
    return environment.get_template(template).render(**values)


def format_score(value: float | None) -> str:
    return "–" if value is None else f"{value:.3f}"


def format_cell(value: float | int | str | None) -> str:
    """A count is an int, and a score a float."""
    return value if isinstance(value, str) else f"{value:,}" if isinstance(value, int) else format_score(value)


def format_interval(bounds: list[float] | None) -> str:
    return "–" if bounds is None else f"{bounds[0]:.3f} to {bounds[1]:.3f}"


def window_in_words(window: dict[str, Any]) -> str:
    """From a manifest's settings."""
    if not window["has_times"]:
        return "the whole log, which has no times"
    first = (
        f"{window['start']} to {window['end']} UTC" if window["start"] else f"each user's busiest {window['days']} days"
    )
    return f"{first}, and the next {window['days']} days" if window["next"] else first
