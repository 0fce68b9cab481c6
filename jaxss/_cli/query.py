"""The user's question, in the integer units that the verbs are fastest on."""

from argparse import Namespace
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from jaxss._cli.reading.ledger import Ledger, from_arguments, from_file
from jaxss._problem.amounts import Amounts, read_amounts
from jaxss._problem.question import checked_decimals


@dataclass(frozen=True)
class Query:
    ledger: Ledger
    amounts: Amounts
    """On a step that is fine enough for the target and the tolerance as well."""
    target: int
    keywords: dict[str, Any]
    """The mode, the size and the tolerance, which every verb takes."""

    def written(self, units: int) -> str:
        return format(Decimal(f"{units}e-{self.amounts.places}"), "f")


def read_query(options: Namespace) -> Query:
    decimals = checked_decimals(options.decimals)
    ledger = from_arguments(options) if options.file is None else from_file(options)
    target = ledger.read(options.target, "--target")
    tolerance = Decimal(0)
    if options.tolerance is not None:
        tolerance = ledger.read(options.tolerance, "--tolerance")
    if tolerance < 0:
        raise ValueError(f"--tolerance must not be negative, but is {tolerance}")
    amounts, aim = ledger.amounts, read_amounts([target])
    if decimals is not None:
        amounts, aim = (_on_step(x, min(x.places, decimals)) for x in (amounts, aim))
    slack = read_amounts([tolerance])
    places = max(amounts.places, aim.places, slack.places)
    amounts, aim, slack = (_on_step(x, places) for x in (amounts, aim, slack))
    keywords = {"mode": options.mode, "size": options.size, "tolerance": int(slack.units[0])}
    return Query(ledger, amounts, int(aim.units[0]), keywords)


def _on_step(amounts: Amounts, places: int) -> Amounts:
    """Rounds as the verbs' `decimals` does, with a tie going to the even digit."""
    if places == amounts.places:
        return amounts
    units, finer = amounts.units.tolist(), places - amounts.places
    if finer > 0:
        units = [unit * 10**finer for unit in units]
    else:
        units = [round(unit, finer) // 10**-finer for unit in units]
    return Amounts(read_amounts(units).units, places, False)
