import json
import shutil
import subprocess
import sys

import pandas as pd
import pytest

from gist_data.release.verify import write_checksums
from tests.support.commands import gist, refusal
from tests.support.pages import faults_of
from tests.support.projects import build


def test_what_a_clone_from_the_hub_adds_is_no_tampering(tmp_path):
    (tmp_path / "README.md").write_text("A card")
    write_checksums(tmp_path)
    for name in (".gitattributes", ".git/config", ".cache/huggingface/download/README.md.metadata"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("of the clone")
    assert gist("verify", tmp_path, "--json").json["ok"]


def test_verify_names_changed_missing_and_extra_files(release, tmp_path):
    copy = shutil.copytree(release, tmp_path / "copy")
    assert "intact" in gist("verify", copy).out
    (copy / "taxonomy.csv").write_text("other")
    (copy / "data/train.parquet").unlink()
    (copy / "notes.txt").touch()
    assert gist("verify", copy, status=1).out.splitlines() == [
        "changed: taxonomy.csv",
        "missing: data/train.parquet",
        "extra: notes.txt",
    ]
    assert "not as it was published" in gist("evaluate", copy, "--model", "baseline/random", status=1).err
    assert "is not a release" in refusal("verify", tmp_path)


def test_hugging_face_opens_its_three_splits(release, tmp_path):
    import datasets

    counts = json.loads((release / "manifest.json").read_text())["counts"]["splits"]
    loaded = datasets.load_dataset(str(release), cache_dir=str(tmp_path))
    assert loaded.num_rows == {split: of_split["events"] for split, of_split in counts.items()}


def test_the_card_carries_the_licence(release):
    from huggingface_hub import DatasetCard

    assert DatasetCard.load(release / "README.md").data.license == "cc0-1.0"


def test_croissant_validates_and_reads_the_records(release):
    # In a process of its own, since mlcroissant takes over logging. Opening a description validates it.
    script = (
        "import sys, mlcroissant; dataset = mlcroissant.Dataset(sys.argv[1]); "
        "print(*(len(list(dataset.records(name))) for name in sys.argv[2:]))"
    )
    counts = subprocess.check_output([sys.executable, "-c", script, release / "croissant.json", "validation", "oracle"])
    tables = (pd.read_parquet(release / path) for path in ("data/validation.parquet", "labels/oracle.parquet"))
    assert list(map(int, counts.split())) == list(map(len, tables))


def test_croissant_has_its_required_fields_from_the_config(built_config, release):
    fields = ("description", "creator", "url", "datePublished")
    assert json.loads((release / "croissant.json").read_text())["datePublished"] == "2026-05-30"
    given = 'description = "Clips"\ncreator = "Acme"\nurl = "https://example.com"\ndate_published = 2026-06-01\n'
    built_config.write_text(given + built_config.read_text())
    described = json.loads((build(built_config, "1.0.1") / "croissant.json").read_text())
    creator = {"@type": "sc:Organization", "name": "Acme"}
    assert [described[name] for name in fields] == ["Clips", creator, "https://example.com", "2026-06-01"]


def test_the_report_opens_with_its_verdicts_and_needs_no_network(release, page):
    page.goto((release / "report.html").as_uri())
    audit = json.loads((release / "audit.json").read_text())
    assert page.locator(".card h3").all_inner_texts() == [
        f"{name.title()}: {audit[name]['verdict']}" for name in ("privacy", "fidelity", "validity")
    ]
    assert page.locator("#sharing").bounding_box()["y"] < 150 < page.locator(".card").first.bounding_box()["y"] < 400
    assert page.locator(".bar").first.bounding_box()["width"] > 0
    assert not set(pd.read_parquet(release / "data/test.parquet")["user_id"]) & set(page.inner_text("body").split())
    page.locator(".bars span").first.evaluate("label => label.append('_and_a_long_name' * 9)")
    assert faults_of(page) == []


@pytest.mark.parametrize(
    ("change", "comparability", "setting"),
    [
        ("", "identical", None),
        ("splits = {train = 0.3}", "same_scale", "splits.train"),
        ("oracle = {floor = 0.1}", "no", "oracle.floor"),
    ],
)
@pytest.mark.slow
def test_diff_says_what_changed_and_whether_scores_compare(release, built_config, change, comparability, setting):
    built_config.write_text(f"{built_config.read_text()}{change}\n")
    new = build(built_config, "2.0.0")
    result = gist("diff", release, new, "--json").json
    assert (result["comparability"], list(result["settings"])) == (comparability, [setting] if setting else [])
    assert result["reason"] in gist("diff", release, new).out


def test_a_category_with_no_item_is_not_counted_and_diff_names_the_gap(release, built_config):
    built_config.write_text(built_config.read_text().replace("total_histories = 60", "total_histories = 1"))
    few = build(built_config, "2.0.0")
    counts = json.loads((few / "manifest.json").read_text())["counts"]
    in_use = pd.read_parquet(few / "labels/items.parquet")["category_id"].nunique()
    assert counts["categories_with_items"] == in_use < counts["categories"]
    assert f"items in {in_use} " in (few / "README.md").read_text()
    reason = gist("diff", release, few, "--json").json["reason"]
    before, after = (
        set(pd.read_parquet(folder / "data").merge(pd.read_parquet(folder / "labels/items.parquet"))["category_id"])
        for folder in (release, few)
    )
    assert f"Only one of them has items in {len(before - after)} of the categories" in reason
