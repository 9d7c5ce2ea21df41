"""A regex for each `format` of a string that is enforced, and the range of each integer's.

Each matches only valid values, and leaves out rare ones, such as a leap second or a quoted address.
"""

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
LOCAL_TIME = rf"{_CLOCK}:[0-5][0-9](?:\.[0-9]{{1,9}})?"
LOCAL_DATE_TIME = f"{_DATE}T{LOCAL_TIME}"
ZONE = f"(?:Z|[+-]{_CLOCK})"

_N = "[0-9]{1,4}"
_HOURS = f"T(?:{_N}H(?:{_N}M(?:{_N}S)?)?|{_N}M(?:{_N}S)?|{_N}S)"
_DAYS = f"(?:{_N}Y(?:{_N}M(?:{_N}D)?)?|{_N}M(?:{_N}D)?|{_N}D)"

_LABEL = "[A-Za-z0-9](?:[A-Za-z0-9-]{0,38}[A-Za-z0-9])?"
_LAST_LABEL = "[A-Za-z]{2,20}"
_HOST = rf"(?:{_LABEL}\.){{0,4}}{_LAST_LABEL}"
_ATOM = "[A-Za-z0-9_+'-]"
_EMAIL = rf"{_ATOM}{{1,32}}(?:\.{_ATOM}{{1,15}}){{0,2}}@(?:{_LABEL}\.){{1,4}}{_LAST_LABEL}"

_HEX = "[0-9a-fA-F]"
_OCTET = "(?:25[0-5]|2[0-4][0-9]|1[0-9]{2}|[1-9]?[0-9])"
_IPV4 = rf"{_OCTET}(?:\.{_OCTET}){{3}}"
_GROUP = f"{_HEX}{{1,4}}"


def _groups(most: int) -> str:
    return f"(?:{_GROUP}(?::{_GROUP}){{0,{most - 1}}})?" if most else ""


_SHORTENED = "|".join(f"{_groups(before)}::{_groups(7 - before)}" for before in range(8))
_IPV6 = f"(?:{_GROUP}(?::{_GROUP}){{7}}|{_SHORTENED})"

# A URI's host is not counted, which keeps its states few. No label has `--`, as Punycode does.
_URI_HOST = r"(?:[A-Za-z0-9]+[.-])*[A-Za-z][A-Za-z0-9]*"
_SCHEME = "[a-z][a-z0-9]{1,9}"
_ORIGIN = f"{_SCHEME}://(?:{_URI_HOST}|{_IPV4})(?::[1-5]?[0-9]{{1,4}})?"
_SEGMENT_CHARACTER = f"(?:[A-Za-z0-9._~!$&'()*+,;=@-]|%{_HEX}{{2}})"
_URI_TEXT = f"(?:{_SEGMENT_CHARACTER}|[:/?])*"
_FRAGMENT = f"(?:#{_URI_TEXT})?"
_URL = f"{_ORIGIN}(?:[/?]{_URI_TEXT})?{_FRAGMENT}"
_URI = f"(?:{_URL}|(?:file:///|{_SCHEME}:){_SEGMENT_CHARACTER}{_URI_TEXT})"
_RELATIVE = rf"/?(?:{_SEGMENT_CHARACTER}+(?:[/?]{_URI_TEXT})?|\?{_URI_TEXT})?{_FRAGMENT}"
_TEMPLATE = r"(?:[A-Za-z0-9._~!$&()*+,;=:@/?#-]|\{[+#./;?&]?[A-Za-z0-9_]+(?:,[A-Za-z0-9_]+)*\})*"
_POINTER = "(?:/(?:[^/~]|~[01])*)*"

_ATOM_OF_REGEX = r"(?:[A-Za-z0-9 _,:;/@=<>!#%'.-]|\\[dswDSW.()*+?]|\[(?:a-z|A-Z|0-9|_)+\])"
_REGEX = rf"\^?(?:{_ATOM_OF_REGEX}[*+?]?|\|)*\$?"


def _uuid(version: str = _HEX, variant: str = _HEX) -> str:
    return f"{_HEX}{{8}}-{_HEX}{{4}}-{version}{_HEX}{{3}}-{variant}{_HEX}{{3}}-{_HEX}{{12}}"


def _base64(last_two: str) -> str:
    """The bits that are left over before the padding are zero."""
    digit = f"[A-Za-z0-9{last_two}]"
    return f"(?:{digit}{{4}})*(?:{digit}[AQgw]==|{digit}{{2}}[AEIMQUYcgkosw048]=)?"


FORMATS = {
    "date": _DATE,
    "time": LOCAL_TIME + ZONE,
    "date-time": LOCAL_DATE_TIME + ZONE,
    "time-local": LOCAL_TIME,
    "date-time-local": LOCAL_DATE_TIME,
    "duration": f"P(?:{_DAYS}(?:{_HOURS})?|{_HOURS}|{_N}W)",
    **dict.fromkeys(("email", "idn-email"), _EMAIL),
    **dict.fromkeys(("hostname", "idn-hostname"), _HOST),
    "ipv4": _IPV4,
    "ipv6": _IPV6,
    "ipvanyaddress": f"{_IPV4}|{_IPV6}",
    "url": _URL,
    **dict.fromkeys(("uri", "iri"), _URI),
    **dict.fromkeys(("uri-reference", "iri-reference"), f"{_URI}|{_RELATIVE}"),
    "uri-template": _TEMPLATE,
    "json-pointer": _POINTER,
    "relative-json-pointer": f"(?:0|[1-9][0-9]{{0,8}})(?:#|{_POINTER})",
    "regex": _REGEX,
    "uuid": _uuid(),
    **{f"uuid{version}": _uuid(version, "[89abAB]") for version in "1345678"},
    **dict.fromkeys(("byte", "base64"), _base64("+/")),
    "base64url": _base64("_-"),
}

INTEGER_FORMATS = {
    **{f"int{bits}": (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1) for bits in (8, 16, 32, 64)},
    **{f"uint{bits}": (0, 2**bits - 1) for bits in (8, 16, 32, 64)},
}
