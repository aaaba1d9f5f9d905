"""The secrets that a log prints beside their names, so that they are withheld where they stand bare too.

Far more is masked than is certain to be a secret: in a traceback, `password=db_password` is only code. To
withhold such a word everywhere would spoil the evidence, so code does not count, nor a word after a name
that has other meanings.
"""

from collections.abc import Iterable
from functools import lru_cache
from itertools import islice

from sparksleuth.masking.display import clean, printable
from sparksleuth.masking.known import KnownSecrets, secrets_in_setting, withheld_parts
from sparksleuth.masking.names import compiled, ends_in_secret_word
from sparksleuth.masking.prose import describes, named_in_sentences
from sparksleuth.masking.spans import unquoted
from sparksleuth.masking.text import mask_text

# In lower case. Only a line that holds one of these is looked at.
SECRET_LINE_HINTS = (
    *("password", "passwd", "passphrase", "pwd=", "pwd:", "pass=", "pass:", "_pass"),
    *("secret", "token", "credential", "account.key", "authorization:", "bearer "),
    *(f"{kind}{joint}key" for kind in ("access", "api") for joint in ("", ".", "_", "-", " ")),
    *("executorenv.", "masterenv.", "driverenv.", "jdbc:oracle"),
    *(f"{scheme}://" for scheme in ("postgresql", "postgres", "mysql", "mongodb", "+srv", "redis", "amqp")),
)
MAX_LINES = 4000
_SETTING_OR_VARIABLE = r"(?-i:(?:-D)?[a-z]\w*(?:\.[\w-]+){2,}|[A-Z][A-Z0-9_]+)"
_PLACEHOLDER = r"[$%{<].*"
_IS_CODE = rf"{_PLACEHOLDER}|[\w.]+[(\[].*|[a-z_]+(?:[._][a-z]\w*)+"
_WORDS_OR_COUNT = r"[a-z _.:-]+|\d{1,7}|\d{10}(?:\d{3})?"  # the last is a time
# A parser has tokens, Kubernetes has named secrets, and a loop has passes.
_HAS_OTHER_MEANINGS = r"token|secret|credential|pass|sig|signature"


def secrets_in_lines(lines: Iterable[str]) -> set[str]:
    """Put the lines that matter most first: only so many are looked at."""
    hinted = (line for line in dict.fromkeys(lines) if any(map(line.lower().__contains__, SECRET_LINE_HINTS)))
    return set[str]().union(*map(_secrets_in_line, islice(hinted, MAX_LINES)))


def clean_log(text: str, secrets: Iterable[str] = ()) -> str:
    """As `clean`, and without `secrets` or any that the text itself names, wherever they stand."""
    known = KnownSecrets({*secrets, *secrets_in_lines(text.split("\n"))})
    return clean(known.withheld(printable(text)))


@lru_cache(maxsize=MAX_LINES)  # a diagnosis judges the same logs several times
def _secrets_in_line(line: str) -> frozenset[str]:
    line = printable(line)
    parts = withheld_parts(line, mask_text(line))
    named = [(name.removeprefix("-D"), unquoted(value)) for name, value in parts]
    certain = [*(each for each in named if _is_certain(*each, line)), *named_in_sentences(line)]
    return frozenset(secret for name, value in certain for secret in secrets_in_setting(name, value))


def _is_certain(name: str, value: str, line: str) -> bool:
    if name.startswith("spark."):
        return True
    if not ends_in_secret_word(name):
        return False
    is_code = compiled(_IS_CODE).fullmatch(value)
    if compiled(_SETTING_OR_VARIABLE).fullmatch(name):
        return not is_code
    if compiled(_HAS_OTHER_MEANINGS).fullmatch(name):
        return not (is_code or compiled(_WORDS_OR_COUNT).fullmatch(value))
    if any(f"{start}{value}{end}" in line for start, end in ("''", '""', ":@")):  # a literal, or in a URL
        return not compiled(_PLACEHOLDER).fullmatch(value)
    return not (is_code or describes(value))
