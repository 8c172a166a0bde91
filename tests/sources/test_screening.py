import pytest

from gist_data.sources.hashtags import offline_hashtags
from gist_data.sources.screening import Screen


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
        "Falconry #cats",
        "小猫睡觉",
    ],
)
def test_ordinary_text_stays(text):
    assert Screen(["falcon"])(text) == text


def test_hashtags_name_the_subject_and_not_the_medium():
    [tags, _] = offline_hashtags(["The video shows a man baking sourdough. #fyp", "A woman plays chess."])
    assert "sourdough" in tags.lower()
    assert all(tag.startswith("#") and tag.lower() not in ("#fyp", "#video", "#man") for tag in tags.split())
