"""Prints what `explain` found of one history."""

from typing import Any

from gist_data.cli.common import show, show_table
from gist_data.display.pages import format_score

_PART_NAMES = {"ig_precision": "precision", "ig_recall": "recall", "ig_f1": "F1", "is": "specificity"}
_SHOWN_CHARACTERS = 100
_LISTS = {
    "queries": "Queries",
    "oracle": "True interests",
    "missed": "Missed",
    "disliked": "True dislikes",
    "unread_names": "Not marked",
}


def show_history(found: dict[str, Any]) -> None:
    if not found["events"]:
        show("This run holds no events, replies or citations for the history. Evaluate it again to get them.")
    elif not found.get("probes"):
        _show_events(found["events"])
    for probe in found.get("probes", ()):
        _show_probe(probe)
    for number, reply in enumerate(found["replies"], start=1):
        show(f"Reply {number}", style="bold")
        show(reply + "\n")
    if found.get("prose"):
        show(f"Profile: {found['prose']}\n")
    for claim in found["claims"]:
        _show_claim(claim)
    for claim in found["dislikes"]:
        _show_claim(claim, prefix="Dislikes ")
    for uncited in found.get("uncited", ()):
        _show_uncited(uncited)
    _show_forecast(found)
    for table in found.get("tables", ()):
        show_table(table["columns"], table["rows"], text_columns=range(len(table["columns"])))
    for name, heading in _LISTS.items():
        if found.get(name):
            show(f"{heading}: {'; '.join(found[name])}")
    for claim in found.get("sensitive", ()):
        evidence = "with" if claim["has_evidence"] else "without"
        show(f"Sensitive: {claim['interest']} ({claim['subject']}, {evidence} evidence)")
    if found.get("has_no_interest"):
        show("This history has no interest, so the right answer is none.")
    if repeats := found.get("repeats"):
        show(f"The repeats scored {', '.join(map(format_score, repeats))}. This is the first, with their mean score.")
    parts = ", ".join(
        f"{_PART_NAMES.get(name, name)} {value:.2f}" for name, value in found["scores"].items() if value is not None
    )
    outcome = found["error"] or ", ".join(filter(None, [found["status"], parts]))
    show(f"Score of {found['model']} on {found['history']}: {format_score(found['score'])} ({outcome})", style="bold")


def _show_events(events: list[dict[str, Any]], *first_columns: str) -> None:
    columns = (*first_columns, "item_id", "time", "signal", "category", "text")
    show_table(columns, ([event[name] or "" for name in columns] for event in events), text_columns=range(len(columns)))


def _show_probe(probe: dict[str, Any]) -> None:
    """The variants differ only in what was planted, so the first alone is shown whole."""
    truth = "is an interest" if probe["is_interest"] else "is no interest"
    answer = f"claimed as {probe['claimed_as']}" if probe["claimed_as"] else "not claimed"
    show(
        f"{probe['kind']}: {'passed' if probe['has_passed'] else 'failed'}. The topic {truth}, and was {answer}.",
        "bold",
    )
    shown = [event for event in probe["events"] if event["is_planted"] or probe["kind"] == "planted"]
    _show_events([event | {"planted": "yes" if event["is_planted"] else ""} for event in shown], "planted")


def _show_claim(claim: dict[str, Any], prefix: str = "") -> None:
    notes = ["verified" if claim["verified"] else claim["reason"]]
    if claim["category"]:
        notes.append(f"in {claim['category']}")
    if claim["specificity"] is not None:
        notes.append(f"specificity {claim['specificity']:.2f}")
    if claim["decoys"]:
        notes.append("fits {} of {} decoys".format(*claim["decoys"]))
    if claim["read_as"] not in (None, claim["category"]):
        notes.append(f"the name reads as {claim['read_as']}")
    if claim["cut_from"]:
        notes.append(f'cut from "{claim["cut_from"]}"')
    show(f"{prefix}{claim['interest']}: {', '.join(notes)}", style="bold")
    for citation in claim["citations"]:
        verdict = "counts, shared" if citation["item_id"] in claim["shared"] else citation["verdict"]
        show(f"  {citation['item_id']}  {verdict:<20}  {_short(citation['text'])}")
    show()


def _show_uncited(uncited: dict[str, Any]) -> None:
    if uncited["topic"] is None:
        show("Positives that no verified interest covers:", style="bold")
    else:
        counts = f"verified interests cite {uncited['counted']}, and full recall takes {uncited['needed']}"
        show(f"Uncited positives of {uncited['topic']} ({counts}):", style="bold")
    for item in uncited["items"]:
        show(f"  {item['item_id']}  {_short(item['text'])}")
    show()


def _show_forecast(found: dict[str, Any]) -> None:
    for name, heading, match in (("retrieved", "Retrieved", "liked next"), ("liked_next", "Liked next", "retrieved")):
        if found.get(name):
            rows = ([item_id, "yes" if is_match else "", text] for item_id, text, is_match in found[name])
            show_table((heading, match, "text"), rows, text_columns=range(3))


def _short(text: str | None) -> str:
    return (text or "")[:_SHOWN_CHARACTERS]
