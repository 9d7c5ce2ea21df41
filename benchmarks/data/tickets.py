"""Twenty support tickets, and the team that each belongs to. A model wrote and labelled them."""

from pathlib import Path

_FILE = Path(__file__).parents[2] / "runtime/jvm/shared-tests/tickets.txt"

TICKETS = _FILE.read_text("utf-8").splitlines()[1:]
TEAMS = [
    *("billing", "a software bug", "delivery", "login", "account settings"),
    *("a damaged or wrong item", "privacy or security", "something else"),
]
RIGHT_TEAMS = [TEAMS[int(number)] for number in "01234351016205712602"]
