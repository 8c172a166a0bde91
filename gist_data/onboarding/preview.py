"""Shows how a log is read, by the build's own code, with no embedding, key or synthesis."""

import dataclasses
import tempfile
from typing import Any

from gist_data.engine.shards import Workers
from gist_data.errors import GistError
from gist_data.onboarding.outlook import outlook_of
from gist_data.project.folders import Project
from gist_data.project.raw_files import RAW_FILES, RawInputs, span_of
from gist_data.sources.events import read_events
from gist_data.sources.items import read_items
from gist_data.sources.languages import language_warnings
from gist_data.taxonomy.exchange import check_taxonomy
from gist_data.taxonomy.overrides import read_overrides

_SECRET = "preview"
_SHOWN_OTHERWISE = ("shards", "notes", "mixed_units", "doubts")
_TEXTS_FOR_THE_LANGUAGE = 50_000


def preview(project: Project) -> dict[str, Any]:
    """Reads the project's log, and returns what `preview` shows.

    `refusal` is why the log cannot be used as it is read, and `undecided` is what the config must settle first.
    """
    config, captions = project.config, project.work / "captions.jsonl"
    if config.captions and not captions.exists():
        raise GistError("The items come from [captions], which no build has written yet. Run `gist-data build` first.")
    if config.taxonomy.path:
        check_taxonomy(config.taxonomy.path)
    if config.taxonomy.overrides:
        read_overrides(config.taxonomy.overrides)
    with tempfile.TemporaryDirectory(prefix="gist-data-") as folder:
        workers = Workers(config.engine.model_copy(update={"scheduler": None}), folder)
        inputs = RawInputs(project, folder, span=span_of(config))
        read = read_items(config, inputs.item_files(), viewers=inputs.viewers(_SECRET))
        texts = read.items["item_text"].drop_null()
        log, opt_outs = inputs.files("log_files"), inputs.opt_outs()
        summary = read_events(
            config, log, read.items, opt_outs, workers, user_secret=_SECRET, span=inputs.span, with_examples=True
        )
        warnings = [*inputs.notes(*RAW_FILES), *read.warnings(), *summary.warnings()]
        if config.embedding.names_a_model:
            warnings += language_warnings(config.embedding.model, texts[:_TEXTS_FOR_THE_LANGUAGE].to_pylist())
        outlook = outlook_of(project, workers, inputs, read.items, summary, user_secret=_SECRET)
    refusal = summary.refusal(config.events)
    undecided = [] if refusal else summary.undecided(config.events)
    totals = {name: value for name, value in dataclasses.asdict(summary).items() if name not in _SHOWN_OTHERWISE}
    return totals | {
        "catalogue": read.counts,
        "example_text": texts[0].as_py() if len(texts) else None,
        "files_outside_window": inputs.input("log_files").files_outside_span,
        **dataclasses.asdict(outlook),
        "warnings": [*warnings, *(f"A build would stop. {cause}" for cause in undecided), *outlook.warnings],
        "undecided": undecided,
        "refusal": refusal or outlook.refusal,
    }
