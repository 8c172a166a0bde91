"""What screening catches when private details are put into real titles, and what it takes from those titles alone.

python -m benchmarks.screening [--changes]
"""

import csv
import random
import string
import sys
import time
from collections.abc import Callable

import pandas as pd
import phonenumbers
from stdnum import iban, luhn

from benchmarks.common import DATA
from gist_data.sources.screening import Screen

_TRIALS = 500
_COUNTRIES = ("US", "GB", "DE", "FR", "ES", "IT", "BR", "IN", "CN", "JP", "RU", "AU", "MX", "ID", "NG", "SG", "DK")
_ADDRESSES = (
    *("{} Maple Street", "{} N Elm St, Apt 4, Dayton, OH 45402", "{} Kingsley Road, London NW6 7RJ"),
    *("{} Willow Drive, Austin", "{} Willow Court", "at {} birch avenue", "Lindenstraße {}, 10969 Berlin"),
    *("{} rue de la Paix", "Calle Mayor {}", "Via Roma {}", "Kerkstraat {}", "中山路{}号"),
)


def titles() -> dict[str, list[str]]:
    tab_separated = {"sep": "\t", "header": None, "quoting": csv.QUOTE_NONE}
    columns = {
        "Amazon Beauty": pd.read_parquet(DATA / "amazon-beauty/items.parquet")["title"],
        "MIND titles": pd.read_parquet(DATA / "mind-histories/items.parquet")["title"],
        "MIND abstracts": pd.read_csv(DATA / "mind/news.tsv", **tab_separated)[4],
        "MovieLens": pd.read_csv(DATA / "movielens/movies.csv")["title"],
        "Reddit": pd.read_csv(DATA / "reddit/titles.csv")["text"],
        "KuaiRec": pd.read_csv(DATA / "kuairec/kuairec_caption_category.csv", lineterminator="\n")["caption"],
    }
    return {name: column.dropna().tolist() for name, column in columns.items()}


def made_up_details(rng: random.Random) -> dict[str, Callable[[], str]]:
    def drawn(alphabet: str, length: int) -> str:
        return "".join(rng.choices(alphabet, k=length))

    def phone(form: int) -> str:
        example = phonenumbers.example_number_for_type(rng.choice(_COUNTRIES), phonenumbers.PhoneNumberType.MOBILE)
        example.national_number += rng.randrange(1000) - example.national_number % 1000
        return phonenumbers.format_number(example, form)

    def bank_account() -> str:
        country, length = rng.choice([("DE", 18), ("ES", 20), ("FR", 23), ("AT", 16)])
        account = drawn(string.digits, length)
        number = country + iban.calc_check_digits(f"{country}00{account}") + account
        return rng.choice([number, iban.format(number)])

    def card() -> str:
        number = (start := rng.choice("45") + drawn(string.digits, 14)) + luhn.calc_check_digit(start)
        return rng.choice(["", " ", "-"]).join(number[place : place + 4] for place in range(0, 16, 4))

    letters = string.ascii_letters + string.digits
    endings = ("com", "dev", "io", "co.uk", "de", "shop", "blog", "xyz", "ai", "photography", "com.br", "рф")
    return {
        "Phone, with its country code": lambda: phone(phonenumbers.PhoneNumberFormat.INTERNATIONAL),
        "Phone, without it": lambda: phone(phonenumbers.PhoneNumberFormat.NATIONAL),
        "IBAN": bank_account,
        "Payment card": card,
        "Token with its issuer's prefix": lambda: rng.choice(["sk-", "ghp_", "xoxb-", "hf_"]) + drawn(letters, 36),
        "Token without one": lambda: drawn(rng.choice([letters, "0123456789abcdef"]), rng.choice([24, 32, 40])),
        "Bare domain": lambda: f"{drawn(string.ascii_lowercase, 6)}.{rng.choice(endings)}",
        "Street address": lambda: rng.choice(_ADDRESSES).format(rng.randrange(1, 400)),
    }


def main() -> None:
    sets, rng, screen = titles(), random.Random(0), Screen()
    english = [title for title in sets["MIND titles"] if screen(title) == title]
    print("| Put into a title | Removed whole |\n|---|---|")
    for kind, make in made_up_details(rng).items():
        caught = 0
        for title in rng.sample(english, _TRIALS):
            caught += len(screen(f"{title} - {make()}")) <= len(f"{title} - at")
        print(f"| {kind} | {caught / _TRIALS:.1%} |")

    print("\n| Texts | Count | Texts a second | Changed, by kind |\n|---|---|---|---|")
    for name, texts in sets.items():
        screen, start = Screen(), time.process_time()
        for text in texts:
            before = screen.removed.copy() if "--changes" in sys.argv else None
            screened = screen(text)
            if before is not None and (kinds := set(screen.removed - before) - {"html", "handle"}):
                print(sorted(kinds), [word for word in text.split() if word not in screened.split()], text[:100])
        speed = len(texts) / (time.process_time() - start)
        changed = ", ".join(f"{kind} {count:,}" for kind, count in sorted(screen.removed.items()))
        print(f"| {name} | {len(texts):,} | {speed:,.0f} | {changed} |")


if __name__ == "__main__":
    main()
