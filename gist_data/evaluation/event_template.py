"""An event's line in a prompt, as `--event-template` words it."""

import re
from dataclasses import dataclass
from functools import cached_property

from gist_data.errors import suggest
from gist_data.evaluation.data.history import Event
from gist_data.llm.text import quoted

_FIELDS = ("item_id", "signal", "text", "time")
_PLACEHOLDER = re.compile(r"\{\s*([^\W\d]\w*)\s*([:!][^{}]*)?\}")
_ISO_TIME = "%Y-%m-%dT%H:%M:%SZ"
_OUR_LEGEND = 'Each line below is one event: id | signal | "item text".'
_OUR_SESSIONS = "A line in brackets says when the events after it happened.\n"


@dataclass(frozen=True)
class EventTemplate:
    """Braces that hold no placeholder, such as JSON's, stay. So do doubled ones, as one, as in Python's `format`."""

    text: str

    @cached_property
    def _parts(self) -> list[tuple[str, str | None, str]]:
        """Returns each stretch of plain text, with the field that follows it and that field's format."""
        pattern = rf"\{{\{{|\}}\}}|{_PLACEHOLDER.pattern}" if "{{" in self.text else _PLACEHOLDER.pattern
        parts: list[tuple[str, str | None, str]] = []
        start = 0
        for match in re.finditer(pattern, self.text):
            plain = self.text[start : match.start()]
            parts.append((plain, match[1], match[2] or "") if match[1] else (plain + match[0][0], None, ""))
            start = match.end()
        return [*parts, (self.text[start:], None, "")]

    @property
    def fields(self) -> set[str]:
        return {field for _, field, _ in self._parts if field}

    def line(self, event: Event) -> str:
        """A value stays on its line. Between double quotes it is escaped as in JSON, so it cannot close them."""
        pieces, quotes = [], 0
        for plain, field, form in self._parts:
            pieces.append(plain)
            quotes += plain.count('"')
            if field == "time":
                pieces.append(event.time.strftime(form[1:] or _ISO_TIME) if event.time else "")
            elif field:
                value = getattr(event, field)
                pieces.append(quoted(value)[1:-1] if quotes % 2 else " ".join(value.split()))
        return "".join(pieces)

    def described_in(self, prompt: str) -> str:
        """Returns a prompt of ours with this form of line in place of its own."""
        form = "".join(plain + (f"<{field}>" if field else "") for plain, field, _ in self._parts)
        return prompt.replace(_OUR_LEGEND, f"Each event below has the form {form}.").replace(_OUR_SESSIONS, "")


def checked_template(text: str) -> str:
    """Refuses a placeholder that would be sent as it is."""
    template = EventTemplate(text)
    for _, field, form in template._parts:
        if field and field not in _FIELDS:
            raise ValueError(f"{{{field}}} is no field of an event. {suggest(field, _FIELDS).rstrip('.')}")
        if form and (field != "time" or form.startswith("!")):
            raise ValueError(f"only the time takes a format, as in {{time:%Y-%m-%d}}. Write {{{field}}}")
    if template.fields.isdisjoint({"item_id", "text"}):
        raise ValueError("an event's line needs {text} or {item_id}, and may have {signal} and {time}")
    return text
