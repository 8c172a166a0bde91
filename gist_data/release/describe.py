"""What people and machines read about a release: its card, its report and its Croissant description."""

import datetime
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from gist_data.display.pages import render
from gist_data.release.manifest import Manifest
from gist_data.release.read import EVENT_COLUMNS, SPLITS, Release
from gist_data.release.remedies import remedies
from gist_data.release.segments import segment_rows
from gist_data.release.sharing import sharing_of, tone_of
from gist_data.storage.files import file_digest, write_json, write_text

_SAMPLE_HISTORIES = 4
_SAMPLE_EVENTS = 25
_EXAMPLE_ITEMS = 3
_COLUMN_MEANINGS = (
    "A synthetic history. It is no real account.",
    "An item, under a random id of this release.",
    "The item's screened text.",
    "explicit_positive, implicit_positive, implicit_negative or explicit_negative.",
    "A drawn time, in UTC.",
)
_CROISSANT = "http://mlcommons.org/croissant/"
_CROISSANT_TERMS = (
    *("citeAs", "column", "equivalentProperty", "extract", "field", "fileProperty", "fileObject", "fileSet", "format"),
    *("includes", "isLiveDataset", "jsonPath", "key", "md5", "parentField", "path", "recordSet", "references", "regex"),
    *("repeated", "replace", "samplingRate", "separator", "source", "subField", "transform"),
)

_Fields = dict[str, tuple[str, str]]  # each column's Croissant type and its meaning
_Texts = dict[int, list[str]]  # by category


def describe(release: Release, audit: dict[str, Any], support: Mapping[str, float]) -> None:
    """`support` says how well each item's text supports its label, by `object_id`."""
    folder, manifest = release.folder, release.manifest
    splits = _filled_splits(release)
    columns = dict(zip(EVENT_COLUMNS, _COLUMN_MEANINGS, strict=True))
    card = render(
        "card.md",
        manifest=manifest,
        audit=audit,
        labels=release.label_origin,
        splits=splits,
        columns=columns,
        sharing=sharing_of(audit["privacy"]),
    )
    write_text(folder / "README.md", card)
    write_text(folder / "report.html", report_of(release, audit, support=support))
    write_json(folder / "croissant.json", _croissant(folder, manifest, splits, columns))


def report_of(
    release: Release, audit: dict[str, Any], *, support: Mapping[str, float] | None = None, is_private: bool = False
) -> str:
    """A guarantee's private report holds the audits that compare with real users."""
    sharing = None if is_private else sharing_of(audit["privacy"])
    contents = _contents(release, _filled_splits(release)[0], support or {})
    contents |= {"remedies": remedies(audit), "sharing": sharing, "tone_of": tone_of}
    return render("report.html", manifest=release.manifest, audit=audit, labels=release.label_origin, **contents)


def _filled_splits(release: Release) -> list[str]:
    return [split for split in SPLITS if release.manifest["counts"]["splits"][split]["histories"]]


def _contents(release: Release, sample_split: str, support: Mapping[str, float]) -> dict[str, Any]:
    """Reads the report's contents from the published files, so that it can show nothing that they do not hold."""
    taxonomy = release.taxonomy()
    oracle = release.labels("oracle")
    items = release.labels("items")
    names = dict(zip(taxonomy["category_id"], taxonomy["category_name"], strict=True))
    typical, doubtful = _example_texts(_first_row_group(release, "test"), items, support)
    taxonomy["typical"] = [typical.get(category_id, []) for category_id in names]
    taxonomy["doubtful"] = [doubtful.get(category_id, []) for category_id in names]
    taxonomy["item_count"] = taxonomy["category_id"].map(items["category_id"].value_counts()).fillna(0).astype(int)
    taxonomy["history_count"] = taxonomy["category_id"].map(oracle["category_id"].value_counts()).fillna(0).astype(int)
    return {
        "groups": [(parent, rows.to_dict("records")) for parent, rows in taxonomy.groupby("parent_name")],
        "segments": segment_rows(release, names),
        "samples": _sample_histories(_first_row_group(release, sample_split), items, oracle, names),
        "shows_labels": sample_split != "test",  # the report must not give answers away
    }


def _first_row_group(release: Release, split: str) -> pa.Table:
    return pq.ParquetFile(release.folder / "data" / f"{split}.parquet").read_row_group(0)


def _example_texts(events: pa.Table, items: pd.DataFrame, support: Mapping[str, float]) -> tuple[_Texts, _Texts]:
    """Returns each category's most drawn texts from its better supported half, and the least supported of the rest."""
    counted = events.group_by(["object_id", "object_text"]).aggregate([("user_id", "count")]).to_pandas()
    ranked = counted.merge(items).sort_values(["user_id_count", "object_id"], ascending=False)
    ranked = ranked.drop_duplicates(["category_id", "object_text"])
    ranked["support"] = ranked["object_id"].astype(str).map(support).astype(float)
    is_weaker = ranked["support"] < ranked.groupby("category_id")["support"].transform("median")

    def first_texts(rows: pd.DataFrame) -> _Texts:
        return {number: list(texts[:_EXAMPLE_ITEMS]) for number, texts in rows.groupby("category_id")["object_text"]}

    return first_texts(ranked[~is_weaker]), first_texts(ranked[is_weaker].sort_values("support", kind="stable"))


def _sample_histories(
    events: pa.Table, items: pd.DataFrame, oracle: pd.DataFrame, names: dict[int, str]
) -> list[dict[str, Any]]:
    category_of = items.set_index("object_id")["category_id"]
    samples = []
    for user in events["user_id"].unique().to_pylist()[:_SAMPLE_HISTORIES]:
        history = events.filter(pc.field("user_id") == user)
        shown = history[:_SAMPLE_EVENTS].to_pylist()
        samples.append(
            {
                "user_id": user,
                "length": len(history),
                "interests": [names[number] for number in oracle.loc[oracle["user_id"] == user, "category_id"]],
                "events": [row | {"category": names[category_of[row["object_id"]]]} for row in shown],
            }
        )
    return samples


def _publication(manifest: Manifest) -> dict[str, Any]:
    """Returns the fields that Croissant requires. The date is not the clock's, so that a release is reproducible."""
    given = manifest["publication"]
    window = manifest["settings"]["window"]
    earliest = None
    if window["start"]:
        days = datetime.timedelta(days=window["days"] * (2 if window["next"] else 1))
        earliest = str(datetime.date.fromisoformat(window["start"]) + days)
    fields = {
        "description": given.get("description", "Synthetic interaction histories, and the interests that they show."),
        "creator": {"@type": "sc:Organization", "name": given.get("creator", "unknown")},
        "url": given.get("url", "README.md"),
        "datePublished": given.get("date_published", earliest),
    }
    return {name: value for name, value in fields.items() if value}


def _croissant_tables(manifest: Manifest, splits: list[str], columns: dict[str, str]) -> dict[str, tuple[str, _Fields]]:
    """Returns the path and the fields of each table."""
    event_fields = {
        name: ("sc:DateTime" if name == "interaction_time" else "sc:Text", meaning) for name, meaning in columns.items()
    }
    category = {"category_id": ("sc:Integer", "A category of taxonomy.csv.")}
    tables = {split: (f"data/{split}.parquet", event_fields) for split in splits}
    if manifest["settings"]["window"]["next"]:
        tables |= {f"future_{split}": (f"future/{split}.parquet", event_fields) for split in splits}
    tables["oracle"] = ("labels/oracle.parquet", {"user_id": event_fields["user_id"], **category})
    tables["items"] = ("labels/items.parquet", {"object_id": event_fields["object_id"], **category})
    tables["taxonomy"] = ("taxonomy.csv", {**category, "category_name": ("sc:Text", "Its name.")})
    return tables


def _croissant(folder: Path, manifest: Manifest, splits: list[str], columns: dict[str, str]) -> dict[str, Any]:
    tables = _croissant_tables(manifest, splits, columns)
    return {
        "@context": {
            "@language": "en",
            "@vocab": "https://schema.org/",
            "sc": "https://schema.org/",
            "cr": _CROISSANT,
            "rai": f"{_CROISSANT}RAI/",
            "dct": "http://purl.org/dc/terms/",
            "conformsTo": "dct:conformsTo",
            "data": {"@id": "cr:data", "@type": "@json"},
            "examples": {"@id": "cr:examples", "@type": "@json"},
            "dataType": {"@id": "cr:dataType", "@type": "@vocab"},
            **{term: f"cr:{term}" for term in _CROISSANT_TERMS},
        },
        "@type": "sc:Dataset",
        "conformsTo": f"{_CROISSANT}1.0",
        "name": manifest["name"],
        "version": manifest["version"],
        "license": manifest["license"],
        **_publication(manifest),
        "distribution": [_file_object(folder, path) for path, _ in tables.values()],
        "recordSet": [_record_set(table, path, fields) for table, (path, fields) in tables.items()],
    }


def _file_object(folder: Path, path: str) -> dict[str, str]:
    return {
        "@type": "cr:FileObject",
        "@id": path,
        "name": path,
        "contentUrl": path,
        "encodingFormat": "text/csv" if path.endswith(".csv") else "application/x-parquet",
        "sha256": file_digest(folder / path),
    }


def _record_set(table: str, path: str, fields: _Fields) -> dict[str, Any]:
    described = [
        {
            "@type": "cr:Field",
            "@id": f"{table}/{column}",
            "name": column,
            "description": meaning,
            "dataType": kind,
            "source": {"fileObject": {"@id": path}, "extract": {"column": column}},
        }
        for column, (kind, meaning) in fields.items()
    ]
    return {"@type": "cr:RecordSet", "@id": table, "name": table, "field": described}
