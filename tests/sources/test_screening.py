import pyarrow as pa
import pytest

from gist_data.captions.hashtags import offline_hashtags
from gist_data.project.folders import Project
from gist_data.project.raw_files import RawInputs
from gist_data.sources.items import read_items
from gist_data.sources.people import read_segments
from gist_data.sources.screening import Screen
from tests.support.logs import LOG


@pytest.mark.parametrize(
    "private",
    [
        *("ann.lee+x@example.co.uk", "ann [at] example [dot] com", "ann&#64;example.com", "ann@\u200bexample.com"),
        *(
            "josé.garcía@example.com",
            "jose\u0301@example.com",
            "sean.o'brien@example.ie",
            "иван@пример.рф",
            "张三@qq.com",
            "sean.o´brien@example.ie",
            "tanaka太郎@example.jp",
            "john.doe@例え.jp",
            '"john doe"@example.com',
        ),
        *("+1 (555) 010-9999", "555-010-9999", "13812345678", "089 / 12 34 56", "555–010–9999", "+44 20 7946 0958"),
        *("@ann_lee", "https://example.com/a?b=c", "www.example.com", "example.com/ann"),
        *("anna.dev", "Anna.Dev", "anna.photography/rates", "anna[dot]shop", "пример.рф", "203.0.113.45"),
        *("DE89 3704 0044 0532 0130 00", "gb82west12345698765432", "4111 1111 1111 1111", "536-22-8726"),
        *("sk-proj-" + "a1B2" * 8, "AKIA" + "IOSFODNN7EXAMPLE", "password: hunter22", "q8Zr2LxT0vB7nK4mYw1Pd6Hs"),
        *("5d41402abc4b2a76b9719d911017c592", "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.c2ln"),
        *("221B Baker Street", "1600 Pennsylvania Avenue NW, Washington, DC 20500", "48 Willow Drive"),
        *("Lindenstraße 12, 10969 Berlin", "12 rue de la Paix", "Calle Mayor 5", "中山路128号", "PO Box 123"),
        *("06 12 34 56 78", "(11) 96123-4567", "0049 30 901820", "415 555 2671", "98765 43210", "9123 4567"),
        *("<b></b>", "<script>alert(1)</script>", "&lt;img src=x&gt;", "Project  Falcon", "#projectfalcon"),
    ],
)
def test_contact_details_markup_and_denied_terms_go(private):
    assert Screen(["project falcon"])(f"Cats {private} asleep") == "Cats asleep"


@pytest.mark.parametrize(
    "text",
    [
        "Toy Story (1995)",
        "The 2019-2020 season",
        "On 2026-03-01",
        "On 12/03/2026",
        "The war, 1939–1945",
        "3 < 4 and 5 > 2",
        "Won 1 000 000",
        *("RTX 4090 2024", "RTX 3080 3090 4090", "1080 1440 2160 4320", "ISBN 9780306406157", "Pi is 3.14159265358"),
        *(
            "100000-999999",
            "Sizes 36 38 40 42",
            "Node.js and ASP.NET in main.py",
            "It ended.Now what",
            "Python 3.11.4.1",
        ),
        *("5 Best Road Trips", "A 4 Wheel Drive", "No. 21 Boise St. wins", "64 GB Flash Drive", "Secret: love wins"),
        *("#ThrowbackThursdayChallenge2024", "Anti-Aging/Anti-Wrinkle-Cream-50ml"),
        "Falconry #cats",
        "小猫睡觉",
    ],
)
def test_ordinary_text_stays(text):
    assert Screen(["falcon"])(text) == text


def test_a_number_goes_without_its_neighbours_or_after_a_word_that_announces_it():
    assert Screen()("Since 1998 415-555-2671 24 hours") == "Since 1998 24 hours"
    assert Screen()("WhatsApp 91234560, account no. 12345678") == "WhatsApp , account no."


def test_a_label_or_a_segment_is_no_free_text(project, tmp_path):
    names = ["100000-999999", "amazon.com", "2407760011", "Booking.com"]
    (tmp_path / "users.csv").write_text("user,group\n" + "".join(f"{n},{name}\n" for n, name in enumerate(names)))
    items = "item,caption,kind\n" + "".join(f"{n},Cats,{name}\n" for n, name in enumerate([*names, "ann@example.com"]))
    opened = Project.open(
        project(LOG, items, items={"category": "kind"}, users={"path": "users.csv", "segment": "group"})
    )
    inputs = RawInputs(opened, str(tmp_path))
    assert read_items(opened.config, inputs.item_files()).items["source_category"].to_pylist() == [*names, None]
    assert sorted(
        pa.concat_tables(read_segments(opened.config, inputs.input("user_files"), "key"))["segment"].to_pylist()
    ) == sorted(names)


def test_hashtags_name_the_subject_and_not_the_medium():
    [tags, _] = offline_hashtags(["The video shows a man baking sourdough. #fyp", "A woman plays chess."])
    assert "sourdough" in tags.lower()
    assert all(tag.startswith("#") and tag.lower() not in ("#fyp", "#video", "#man") for tag in tags.split())
