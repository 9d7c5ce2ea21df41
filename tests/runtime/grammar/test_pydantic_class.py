"""The grammar of a Pydantic class gives only what the class parses."""

import collections
import datetime
import decimal
import enum
import ipaddress
import pathlib
import random
import re
import uuid
from typing import Annotated, Literal

import pydantic
import pytest

from onnxbake import Grammar, InputError
from tests.support.inputs.grammars import random_walks

pytestmark = pytest.mark.oldest


def model(kind):
    return pydantic.create_model("Model", value=(kind, ...))


class Priority(enum.Enum):
    LOW = "low"
    HIGH = "high"


class Refund(pydantic.BaseModel):
    kind: Literal["refund"]
    amount: float = pydantic.Field(gt=0, le=500)


class Bug(pydantic.BaseModel):
    kind: Literal["bug"]
    steps: list[str] = pydantic.Field(max_length=3)


class Ticket(pydantic.BaseModel):
    """A support ticket."""

    id: str = pydantic.Field(pattern=r"^T-\d{4}$", description="Its number.")
    priority: Priority = Priority.LOW
    opened: datetime.date | None = None
    issue: Annotated[Refund | Bug, pydantic.Field(discriminator="kind")]
    place: tuple[int, int]
    counts: dict[str, int] = {}


def test_a_pydantic_class_gives_what_it_parses():
    grammar = Grammar.from_json_schema(Ticket)
    for text in random_walks(grammar, random.Random(0), 40):
        assert grammar.matches(Ticket.model_validate_json(text).model_dump_json())
    assert not grammar.matches('{"id":"T-١٢٣٤","issue":{"kind":"bug","steps":[]},"place":[1,2]}')


@pytest.mark.parametrize(
    "kind",
    [
        decimal.Decimal,
        pydantic.condecimal(gt=0, le=5),
        pydantic.HttpUrl,
        pydantic.NaiveDatetime,
        pydantic.UUID4,
        pydantic.condecimal(max_digits=4, decimal_places=2),
        pydantic.AwareDatetime,
        pydantic.IPvAnyAddress,
        pydantic.Base64Bytes,
        datetime.time,
        pathlib.Path,
        re.Pattern,
        frozenset[int],
        pydantic.conset(Priority, min_length=2),
        dict[Priority, int],
        dict[int, bool],
        collections.OrderedDict[int, bool],
        Annotated[int | float, pydantic.Field(ge=5, lt=7)],
        pydantic.conbytes(max_length=3),
        dict[uuid.UUID, bool],
        dict[pydantic.constr(pattern="^a", max_length=3), bool],
    ],
    ids=lambda kind: str(kind)[:40],
)
def test_a_field_gives_what_its_type_parses(kind):
    grammar = Grammar.from_json_schema(model(kind))
    for text in random_walks(grammar, random.Random(0), 20):
        assert model(kind).model_validate_json(text).value is not None


@pytest.mark.parametrize(
    ("kind", "local", "fits"),
    [
        (datetime.time, "09:30:00", [True, True]),
        (datetime.datetime, "2024-05-01T09:30:00", [True, True]),
        (pydantic.NaiveDatetime, "2024-05-01T09:30:00", [True, False]),
        (pydantic.AwareDatetime, "2024-05-01T09:30:00", [False, True]),
    ],
)
def test_a_time_needs_a_zone_only_if_its_type_does(kind, local, fits):
    grammar = Grammar.from_json_schema(model(kind))
    assert [grammar.matches(f'{{"value":"{local}{zone}"}}') for zone in ("", "Z")] == fits


@pytest.mark.parametrize(
    ("kind", "message"),
    [
        (pydantic.condecimal(max_digits=2), "max_digits of a Decimal needs decimal_places"),
        (dict[float, str], "keys of a dict cannot be held to their type"),
        (dict[pydantic.PositiveInt, str], "keys of a dict cannot be held to their type"),
        (ipaddress.IPv4Network, "the format ipv4network cannot be enforced"),
        (pydantic.FutureDate, "a bound on a date cannot be enforced"),
        (Annotated[datetime.timedelta, pydantic.Field(gt=0)], "a bound on a timedelta"),
        (pydantic.Json, "the type json cannot be enforced"),
        (pydantic.conset(int, min_length=2), "uniqueItems cannot be enforced"),
    ],
)
def test_what_the_class_might_reject_is_refused(kind, message):
    with pytest.raises(InputError, match=message):
        Grammar.from_json_schema(model(kind))
