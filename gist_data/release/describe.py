"""What people and machines read about a release: its card, its report and its Croissant description."""

import datetime
from pathlib import Path
from typing import Any

import pyarrow.compute as pc
import pyarrow.parquet as pq

from gist_data.display.pages import render
from gist_data.release.read import EVENT_COLUMNS, SPLITS, Manifest, Release
from gist_data.release.remedies import remedies
from gist_data.release.segments import segment_rows
from gist_data.release.sharing import sharing_of, tone_of
from gist_data.storage.files import file_digest, write_json, write_text

_SAMPLE_HISTORIES, _SAMPLE_EVENTS, _EXAMPLE_ITEMS = 4, 25, 3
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


def describe(release: Release, audit: dict[str, Any]) -> None:
    folder, manifest, splits = release.folder, release.manifest, _filled_splits(release)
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
    write_text(folder / "report.html", report_of(release, audit))
    write_json(folder / "croissant.json", _croissant(folder, manifest, splits, columns))


def report_of(release: Release, audit: dict[str, Any], *, is_private: bool = False) -> str:
    """A guarantee's private report holds the audits that compare with real users."""
    sharing = None if is_private else sharing_of(audit["privacy"])
    contents = _contents(release, _filled_splits(release)[0])
    contents |= {"remedies": remedies(audit), "sharing": sharing, "tone_of": tone_of}
    return render("report.html", manifest=release.manifest, audit=audit, labels=release.label_origin, **contents)


def _filled_splits(release: Release) -> list[str]:
    return [split for split in SPLITS if release.manifest["counts"]["splits"][split]["histories"]]


def _contents(release: Release, sample_split: str) -> dict[str, Any]:
    """Read back from the published files, so the report can show nothing that they do not hold."""
    taxonomy, oracle, items = release.taxonomy(), release.labels("oracle"), release.labels("items")
    names = dict(zip(taxonomy["category_id"], taxonomy["category_name"], strict=True))
    events = pq.ParquetFile(release.folder / "data" / "test.parquet").read_row_group(0)
    texts = events.group_by(["object_id", "object_text"]).aggregate([("user_id", "count")]).to_pandas().merge(items)
    examples = texts.sort_values(["user_id_count", "object_id"], ascending=False).groupby("category_id")["object_text"]
    taxonomy["examples"] = [list(examples.get_group(n)[:_EXAMPLE_ITEMS]) if n in examples.groups else [] for n in names]
    taxonomy["item_count"] = taxonomy["category_id"].map(items["category_id"].value_counts()).fillna(0).astype(int)
    taxonomy["history_count"] = taxonomy["category_id"].map(oracle["category_id"].value_counts()).fillna(0).astype(int)

    category_of = items.set_index("object_id")["category_id"]
    events = pq.ParquetFile(release.folder / "data" / f"{sample_split}.parquet").read_row_group(0)
    samples = []
    for user in events["user_id"].unique().to_pylist()[:_SAMPLE_HISTORIES]:
        own = events.filter(pc.field("user_id") == user)
        samples.append(
            {
                "user_id": user,
                "length": len(own),
                "interests": [names[number] for number in oracle.loc[oracle["user_id"] == user, "category_id"]],
                "events": [
                    row | {"category": names[category_of[row["object_id"]]]} for row in own[:_SAMPLE_EVENTS].to_pylist()
                ],
            }
        )
    return {
        "groups": [(parent, rows.to_dict("records")) for parent, rows in taxonomy.groupby("parent_name")],
        "segments": segment_rows(release, names),
        "samples": samples,
        "shows_labels": sample_split != "test",  # the report must not give answers away
    }


def _publication(manifest: Manifest) -> dict[str, Any]:
    """Croissant requires these. The clock cannot give the date, or a release would not be reproducible."""
    given, window = manifest.get("publication", {}), manifest["settings"]["window"]
    days = datetime.timedelta(days=window["days"] * (2 if window["next"] else 1))
    earliest = window["start"] and str(datetime.date.fromisoformat(window["start"]) + days)
    fields = {
        "description": given.get("description", "Synthetic interaction histories, and the interests that they show."),
        "creator": {"@type": "sc:Organization", "name": given.get("creator", "unknown")},
        "url": given.get("url", "README.md"),
        "datePublished": given.get("date_published", earliest),
    }
    return {name: value for name, value in fields.items() if value}


def _croissant(folder: Path, manifest: Manifest, splits: list[str], columns: dict[str, str]) -> dict[str, Any]:
    event_fields = {
        name: ("sc:DateTime" if name == "interaction_time" else "sc:Text", meaning) for name, meaning in columns.items()
    }
    category = {"category_id": ("sc:Integer", "A category of taxonomy.csv.")}
    tables = {
        **{split: (f"data/{split}.parquet", event_fields) for split in splits},
        **{
            f"future_{split}": (f"future/{split}.parquet", event_fields)
            for split in splits
            if manifest["settings"]["window"]["next"]
        },
        "oracle": ("labels/oracle.parquet", {"user_id": event_fields["user_id"], **category}),
        "items": ("labels/items.parquet", {"object_id": event_fields["object_id"], **category}),
        "taxonomy": ("taxonomy.csv", {**category, "category_name": ("sc:Text", "Its name.")}),
    }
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
        "distribution": [
            {
                "@type": "cr:FileObject",
                "@id": path,
                "name": path,
                "contentUrl": path,
                "encodingFormat": "text/csv" if path.endswith(".csv") else "application/x-parquet",
                "sha256": file_digest(folder / path),
            }
            for path, _ in tables.values()
        ],
        "recordSet": [
            {
                "@type": "cr:RecordSet",
                "@id": table,
                "name": table,
                "field": [
                    {
                        "@type": "cr:Field",
                        "@id": f"{table}/{column}",
                        "name": column,
                        "description": meaning,
                        "dataType": kind,
                        "source": {"fileObject": {"@id": path}, "extract": {"column": column}},
                    }
                    for column, (kind, meaning) in fields.items()
                ],
            }
            for table, (path, fields) in tables.items()
        ],
    }
