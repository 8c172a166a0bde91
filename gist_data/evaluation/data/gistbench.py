"""Reads a file in GISTBench's format, and derives the labels that it lacks."""

import dataclasses
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from gist_data.config import Embedding, Source, TaxonomySettings
from gist_data.display.progress import say, warn
from gist_data.errors import GistError
from gist_data.evaluation.data.benchmark import Benchmark, Case, catalogue_of, histories_of
from gist_data.evaluation.data.derived_labels import DerivedLabels, read_derived_labels, write_derived_labels
from gist_data.evidence import SIGNALS, UNASSIGNED, EvidenceRule
from gist_data.release.labels import LabelOrigin
from gist_data.release.read import EVENT_COLUMNS
from gist_data.sources.inputs import opened
from gist_data.sources.tables import VIEW, Table
from gist_data.sources.times import read_times
from gist_data.storage.files import digest, file_digest
from gist_data.taxonomy.anchor import anchor_by_names
from gist_data.taxonomy.discover import discover
from gist_data.taxonomy.exchange import read_taxonomy
from gist_data.text.embeddings import Embedder


def read_file(path: Path, embedding_model: str | None) -> Benchmark:
    """Returns the file's histories, with no labels yet. Every user is a cohort of their own, in the test split."""
    events = _read_events(path)
    catalogue = catalogue_of([events], Embedder(Embedding(model=embedding_model or Embedding().model)))
    cases = [
        Case(history, user, "test", frozenset()) for user, history in sorted(histories_of(events, catalogue).items())
    ]
    unassigned = np.full(len(catalogue.ids), UNASSIGNED)
    return Benchmark(path.name, file_digest(path)[:16], catalogue, unassigned, {}, cases, EvidenceRule())


def with_derived_labels(benchmark: Benchmark, taxonomy_path: Path | None, results: Path) -> Benchmark:
    """Derives a taxonomy and an oracle once, and keeps them in the results folder for every later model."""
    catalogue = benchmark.catalogue
    identity = digest(benchmark.id, catalogue.embedder.name, taxonomy_path and file_digest(taxonomy_path))[:16]
    path = results / "derived" / f"{identity}.json"
    if not path.exists():
        say(f"Deriving a taxonomy and an oracle for {benchmark.title}")
        write_derived_labels(path, _derive_labels(benchmark, taxonomy_path))
    labels = read_derived_labels(path)
    return dataclasses.replace(
        benchmark,
        id=identity,
        labels=LabelOrigin(source="embedding"),
        item_categories=np.array([labels.items[item_id] for item_id in catalogue.ids]),
        category_names=labels.taxonomy,
        category_parents=labels.parents,
        cases=[dataclasses.replace(case, oracle=frozenset(labels.oracle[case.history.id])) for case in benchmark.cases],
    )


def _derive_labels(benchmark: Benchmark, taxonomy_path: Path | None) -> DerivedLabels:
    catalogue = benchmark.catalogue
    settings = TaxonomySettings()
    if taxonomy_path:
        supplied = read_taxonomy(str(taxonomy_path), catalogue.embedder)
        taxonomy = anchor_by_names(supplied, catalogue.texts, catalogue.embedder, min_fit=settings.min_fit)
    else:
        taxonomy = discover(catalogue.texts, catalogue.embedder, settings)
    assigned = taxonomy.assign(catalogue.embedder.blocks(catalogue.texts))
    cases = dataclasses.replace(benchmark, item_categories=assigned).with_rule(benchmark.rule).cases
    return DerivedLabels(
        taxonomy={category.id: category.name for category in taxonomy.categories},
        parents={category.id: category.parent for category in taxonomy.categories},
        items=dict(zip(catalogue.ids, assigned.tolist(), strict=True)),
        oracle={case.history.id: sorted(case.oracle) for case in cases},
    )


def _read_events(path: Path) -> pa.Table:
    with opened(Source(path=str(path)), "data", EVENT_COLUMNS) as table:
        database = table.database
        if missing := [name for name in EVENT_COLUMNS[:4] if not table.find(name)]:
            raise GistError(f"{path} lacks {', '.join(missing)}. GISTBench's columns are {', '.join(EVENT_COLUMNS)}.")
        user, item, text, signal = (table.column(name, "DATA") for name in EVENT_COLUMNS[:4])
        time, time_text = _times(table, path)
        # Texts repeat with every event, so they are read apart, once an item.
        database.rows(
            f"""
            create table rows as select {table.id(user)} as user_id, {table.id(item)} as object_id,
                {table.text(text)} is not null as has_text,
                regexp_replace(lower({table.text(signal)}), '[ -]', '_') as interaction_type,
                {time} as time_us, {time_text} is not null and time_us is null as has_bad_time
            from {VIEW} where not {table.is_blank()}
            """
        )
        _require_sound_rows(table, path)
        texts = database.frame(
            f"select {table.id(item)} as object_id, min({table.text(text)}) as text from {VIEW} "
            "group by all having text is not null"
        ).set_index("object_id")["text"]
        events = database.arrow(
            "select user_id, object_id, interaction_type, make_timestamp(time_us) as interaction_time from rows "
            "where has_text order by user_id, time_us, rowid"
        )
    if not len(events):
        raise GistError(f"{path} has no row with text. Fill in object_text.")
    columns = {name: events[name].combine_chunks().dictionary_encode() for name in events.column_names[:3]}
    item_texts = pa.array(texts.loc[pd.Index(columns["object_id"].dictionary)].tolist(), pa.string())
    columns["object_text"] = pa.DictionaryArray.from_arrays(columns["object_id"].indices, item_texts)
    return pa.table({**columns, "interaction_time": events["interaction_time"]})


def _times(table: Table, path: Path) -> tuple[str, str]:
    """Returns SQL for the time, and SQL for the text that it came from."""
    if not (column := table.find("interaction_time")):
        return "null::bigint", "null"
    try:
        return read_times(table, column, time_format=None, zone="UTC", decimal=None).microseconds, table.text(column)
    except GistError:
        if table.database.value(f"select bool_and(try_cast({table.text(column)} as double) < 1e8) from {VIEW}"):
            small_numbers = read_times(table, column, time_format="seconds", zone="UTC", decimal=".")
            return small_numbers.microseconds, table.text(column)
        raise GistError(
            f"The times in {path} could be read in two ways. Write them as ISO 8601 or Unix seconds."
        ) from None


def _require_sound_rows(table: Table, path: Path) -> None:
    if lines := table.malformed_lines():
        raise GistError(f"The {lines[0]} has the wrong number of columns. Put text with commas in quotes.")
    [(without_id, without_text, bad_times, unknown)] = table.database.rows(
        """
        select count(*) filter (user_id is null or object_id is null), count(*) filter (not has_text),
            count(*) filter (has_bad_time),
            min(coalesce(interaction_type, '')) filter (not list_contains($signals, coalesce(interaction_type, '')))
        from rows
        """,
        signals=list(SIGNALS),
    )
    if without_id:
        raise GistError(
            f"{without_id:,} rows of {path} are broken or lack a user_id or object_id. Mend or remove them."
        )
    if unknown is not None:
        raise GistError(f"{path} has the interaction_type '{unknown[:40]}'. Use {', '.join(SIGNALS)}.")
    if bad_times:
        raise GistError(f"{bad_times:,} times in {path} cannot be read. Write them as ISO 8601 or Unix seconds.")
    if without_text:
        warn(f"{without_text:,} rows of {path} have no object_text and are left out.")
