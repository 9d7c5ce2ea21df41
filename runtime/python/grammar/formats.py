"""A regex for each `format` of JSON Schema that can be enforced.

Each matches only valid values, and leaves out rare ones, such as a leap second or a quoted address.
"""

from re import _parser  # type: ignore[attr-defined]

from onnxbake.errors import InputError

_YEAR = "(?:[1-9][0-9]{3}|0[1-9][0-9]{2}|00[1-9][0-9]|000[1-9])"
_MULTIPLE_OF_4 = "(?:0[48]|[2468][048]|[13579][26])"
_LEAP_YEAR = f"(?:[0-9]{{2}}{_MULTIPLE_OF_4}|{_MULTIPLE_OF_4}00)"
_DAY = (
    "(?:(?:0[1-9]|1[0-2])-(?:0[1-9]|1[0-9]|2[0-8])"
    "|(?:0[13-9]|1[0-2])-(?:29|30)"
    "|(?:0[13578]|1[02])-31)"
)
_DATE = f"(?:{_YEAR}-{_DAY}|{_LEAP_YEAR}-02-29)"

_CLOCK = "(?:[01][0-9]|2[0-3]):[0-5][0-9]"
_LOCAL_TIME = rf"{_CLOCK}:[0-5][0-9](?:\.[0-9]{{1,9}})?"
_TIME = f"{_LOCAL_TIME}(?:Z|[+-]{_CLOCK})"
LOCAL_DATE_TIME = f"{_DATE}T{_LOCAL_TIME}"

_N = "[0-9]{1,4}"
_HOURS = f"T(?:{_N}H(?:{_N}M(?:{_N}S)?)?|{_N}M(?:{_N}S)?|{_N}S)"
_DAYS = f"(?:{_N}Y(?:{_N}M(?:{_N}D)?)?|{_N}M(?:{_N}D)?|{_N}D)"

_LABEL = "[A-Za-z0-9](?:[A-Za-z0-9-]{0,38}[A-Za-z0-9])?"
_LAST_LABEL = "[A-Za-z]{2,20}"
_HOST = rf"(?:{_LABEL}\.){{0,4}}{_LAST_LABEL}"
_ATOM = "[A-Za-z0-9_+'-]"
_OCTET = "(?:25[0-5]|2[0-4][0-9]|1[0-9]{2}|[1-9]?[0-9])"
_IPV4 = rf"{_OCTET}(?:\.{_OCTET}){{3}}"
_SCHEME, _PORT = "[a-z]{2,10}://", "(?::[1-5]?[0-9]{1,4})?"
_URI_CHARACTER = "[A-Za-z0-9._~!$&'()*+,;=:@/?-]"
_HEX = "[0-9a-fA-F]"
_URI_TEXT = f"(?:{_URI_CHARACTER}|%{_HEX}{{2}})*"

FORMATS = {
    "date": _DATE,
    "time": _TIME,
    "date-time": f"{_DATE}T{_TIME}",
    "duration": f"P(?:{_DAYS}(?:{_HOURS})?|{_HOURS}|{_N}W)",
    "email": rf"{_ATOM}{{1,32}}(?:\.{_ATOM}{{1,15}}){{0,2}}@(?:{_LABEL}\.){{1,4}}{_LAST_LABEL}",
    "hostname": _HOST,
    "ipv4": _IPV4,
    "uri": f"{_SCHEME}(?:{_HOST}|{_IPV4}){_PORT}(?:[/?]{_URI_TEXT})?(?:#{_URI_TEXT})?",
    "uuid": f"{_HEX}{{8}}(?:-{_HEX}{{4}}){{3}}-{_HEX}{{12}}",
    "uuid4": f"{_HEX}{{8}}-{_HEX}{{4}}-4{_HEX}{{3}}-[89abAB]{_HEX}{{3}}-{_HEX}{{12}}",
}

_SHORT_ORIGIN = rf"{_SCHEME}(?:{_LABEL}\.){{0,3}}{_LAST_LABEL}{_PORT}"
_MAX_SHORT_PATH = 300


def format_pattern(name: object, most: int | None = None) -> str:
    """Returns the regex of a format. A URI is kept to `most` characters, if there is room for that.

    Counting the characters beside a format multiplies its states, so it is best not to need that.
    """
    if not isinstance(name, str) or name not in FORMATS:
        cure = f"use {', '.join(FORMATS)}, or a pattern"
        raise InputError(f"the format {name} cannot be enforced: {cure}")
    if name == "uri" and most is not None and (room := most - longest(_SHORT_ORIGIN)) > 0:
        return f"{_SHORT_ORIGIN}(?:[/?]{_URI_CHARACTER}{{0,{min(room - 1, _MAX_SHORT_PATH)}}})?"
    return FORMATS[name]


def longest(pattern: str) -> int:
    """Returns the most characters that a regex can match, or a huge number."""
    return int(_parser.parse(pattern).getwidth()[1])
