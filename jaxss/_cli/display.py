"""Each command's answer, as lines for a person to read."""

from argparse import Namespace
from collections.abc import Iterator
from decimal import Decimal

from jaxss._cli.answers import Answer
from jaxss._cli.text import counted, harmless, shortened

_LABEL_LENGTH = 100
_EXACT_DIGITS = 15


def count(answer: Answer, options: Namespace) -> Iterator[str]:
    yield answer["count"]


def estimate(answer: Answer, options: Namespace) -> Iterator[str]:
    number, fraction = Decimal(answer["count"]), Decimal(answer["fraction"])
    about = "" if answer["method"] == "exact" and number.adjusted() < _EXACT_DIGITS else "about "
    yield f"count     {about}{number:{'.5g' if about else 'f'}}"
    yield f"fraction  {fraction:.5g}"
    yield f"method    {answer['method']}"


def solve(answer: Answer, options: Namespace) -> Iterator[str]:
    if not answer["found"]:
        yield from _no_match(answer)
        return
    matches = answer.get("matches", [answer])
    for number, match in enumerate(matches, 1):
        if len(matches) > 1:
            yield f"Match {number}"
        yield from _table(match, answer["target"])
        yield ""
    if answer["status"] == "limit":
        yield f"Time ran out, so this may not be the best. No sum is better than {answer['bound']}."
    elif answer["status"] == "approximate":
        yield f"This is within --epsilon of the best. No sum is better than {answer['bound']}."
    yield _uniqueness(answer, options)
    if not answer["indices"] and not options.size:
        yield "The empty subset counts. --size 1.. leaves it out."


def _table(subset: Answer, target: str) -> Iterator[str]:
    rows = subset["rows"]
    from_file = bool(rows) and "line" in rows[0]
    places = [row["line"] for row in rows] if from_file else [at + 1 for at in subset["indices"]]
    left = max(5, len(str(max(places, default=0))))
    width = max(6, len(subset["total"]), *(len(row["amount"]) for row in rows))
    if rows:
        yield f"{'line' if from_file else 'value':>{left}}  {'amount':>{width}}"
    for place, row in zip(places, rows, strict=True):
        label = "  ".join(filter(None, map(str.strip, row.get("labels", ()))))
        label = harmless(shortened(label, _LABEL_LENGTH))
        yield f"{place:>{left}}  {row['amount']:>{width}}  {label}".rstrip()
    items = counted(len(rows), "item")
    yield f"{'total':>{left}}  {subset['total']:>{width}}  {items}, {_distance(subset)} {target}"


def _distance(subset: Answer) -> str:
    difference = subset["difference"]
    if not Decimal(difference):
        return "exactly the target"
    return f"{difference.lstrip('-')} {'below' if '-' in difference else 'above'} the target"


def _uniqueness(answer: Answer, options: Namespace) -> str:
    kind = "" if options.mode == "exact" else " with this total"
    if options.fewest:
        kind = f" of {counted(len(answer['indices']), 'item')}{kind}"
    if answer["unique"]:
        return f"This is the only match{kind}."
    more = "" if options.all else " --all N lists N of them."
    if answer["count"]:
        number = Decimal(answer["count"])
        many = f"{number:,}" if number.adjusted() < _EXACT_DIGITS else f"about {number:.3g}"
        return f"There are {many} matches{kind}.{more}"
    if answer["unique"] is None:
        return f"There may be other matches{kind}: it is not cheap to tell. --all 2 looks for one."
    return f"There are other matches{kind}, too many or too hard to count quickly.{more}"


def _no_match(answer: Answer) -> Iterator[str]:
    if answer["status"] == "limit":
        yield "Time ran out before a match was found. There may still be one."
        return
    yield f"No subset matches the target {answer['target']}."
    for side in ("below", "above"):
        if near := answer[side]:
            yield ""
            yield f"Nearest {side}{'' if near['status'] == 'optimal' else ' found in time'}"
            yield from _table(near, answer["target"])
