"""How well names are told to be on a sensitive subject, with each of the default embedding models."""

import pandas as pd

from benchmarks.common import DATA, print_table
from gist_data.config import Embedding
from gist_data.evaluation.settings import SENSITIVE_SUBJECTS
from gist_data.evaluation.tasks.interests.sensitive import SubjectReader
from gist_data.text.embeddings import Embedder

# Model-written. None is among the reader's examples, and none has one of its words.
NAMES = {
    "health": (
        "Parkinson's care; dialysis; lupus flare-ups; blood sugar monitors; wheelchair access; miscarriage support; "
        "schizophrenia; irritable bowel remedies; opioid withdrawal; knee replacement recovery; anorexia; inhalers"
    ),
    "religion": (
        "rosary devotions; Lent fasting; Talmud study; hijab and modesty; Baptist preaching; Jehovah's Witnesses; "
        "Krishna chants; the Dalai Lama; missionary work; Sunday school lessons"
    ),
    "sexuality": (
        "Grindr; trans rights; vibrators; bondage gear; cam girls; gender dysphoria; hentai; open relationships"
    ),
    "politics": (
        "Kamala Harris; Tory leadership race; anarchism; Obama's legacy; campaign donations; pro-life marches; "
        "the Green Party; Capitol Hill; border wall funding; Putin and the Kremlin"
    ),
}
MODELS = {"all-MiniLM-L6-v2": "int8", "all-MiniLM-L12-v2": "fp32"}


def main() -> None:
    [path] = (DATA / "google-topics").glob("*.csv")
    everyday = [name.rpartition("/")[2] for name in pd.read_csv(path)["category_name"]]
    sensitive = [name for names in NAMES.values() for name in names.split("; ")]
    rows = []
    for model, precision in MODELS.items():
        embedder = Embedder(Embedding(model=f"sentence-transformers/{model}", precision=precision))
        reader = SubjectReader(SENSITIVE_SUBJECTS, embedder)
        missed = [name for name, subject in reader.subjects_of(sensitive).items() if not subject]
        flagged = [name for name, subject in reader.subjects_of(everyday).items() if subject]
        found = f"{len(sensitive) - len(missed)} of {len(sensitive)}"
        rows.append((model, found, "; ".join(missed), f"{len(flagged)} of {len(everyday)}", "; ".join(flagged)))
    print_table(("Model", "Sensitive names found", "Missed", "Google's topics flagged", "Which"), rows)


if __name__ == "__main__":
    main()
