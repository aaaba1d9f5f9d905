"""The part of an application's name that stays the same from run to run."""

from functools import lru_cache

from sparksleuth.masking.names import compiled

WILDCARD = "*"
WORD_START, WORD_END = r"(?<![^\W_])", r"(?![^\W_])"  # unlike \b, these take `_` for a separator
_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t(?:ember)?)?"
    r"|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
)
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)(?:[a-z]{0,3}day)?,?[ _-])?"
_YEAR, _DAY = r"(?:19|20)\d\d", r"\d\d?(?:st|nd|rd|th)?"
_CLOCK = r"\d\d?[:h]\d\d(?:[:m]\d\d)?(?:[.,]\d{1,9})?(?: ?[ap]m)?"
_ZONE = r"(?:z| ?(?:utc|gmt|[a-z]{1,2}[sd]t|cet)|[+-]\d\d:?\d\d)?"
_TIME = rf"(?:[t _:-](?:{_CLOCK}|\d\d(?:[-_.]?\d\d){{0,2}}(?:\.\d{{1,9}})?){_ZONE}{WORD_END})?"
_COUNTER = r"(?:run|attempt|try|retry|batch|build|id|month|day|hour|hr)"
_CHANGING = (
    rf"{WORD_START}[0-9a-f]{{8}}(?:[-_][0-9a-f]{{4}}){{3}}[-_][0-9a-f]{{12}}",
    rf"{WORD_START}(?=[a-f]*+\d)[0-9a-f]{{7,}}{WORD_END}{_TIME}",  # a hash, an epoch time, 20260131
    rf"{WORD_START}(?:application|app|job|container)[-_]\d{{10,}}[-_]\d+",
    rf"{WORD_START}{_WEEKDAY}{_MONTH}[ _-]{_DAY} {_CLOCK}{_ZONE} {_YEAR}",  # Java's Date.toString
    rf"{WORD_START}{_WEEKDAY}(?:{_DAY}[ _-]?{_MONTH}|{_MONTH}(?:[ _-]?{_DAY},?)?)[ _-]?{_YEAR}{_TIME}",
    rf"{WORD_START}(?:{_YEAR}[ _-]?)?(?:{_DAY}[ _-]?{_MONTH}|{_MONTH}[ _-]?{_DAY}){WORD_END}{_TIME}",
    rf"{_YEAR}(?:[-_/.]\d\d?){{1,2}}(?!\d){_TIME}",
    rf"{_YEAR}[-_ ]?(?:w\d\d?|q[1-4]|{_MONTH}){WORD_END}",
    rf"\d\d?[-_/.]\d\d?[-_/.](?:{_YEAR}|\d\d)(?!\d){_TIME}",
    rf"{WORD_START}{_CLOCK}{_ZONE}{WORD_END}",
    rf"\d{{4,}}{_TIME}",
    rf"{WORD_START}(?P<kept>{_COUNTER}[ _=:#-]?)\d+{WORD_END}",
    r"(?P<kept_sign>#)\d+",
    rf"{WORD_START}(?=(?:[a-z]*+\d++[a-z]){{3}})[a-z\d]{{12,}}",  # letters and digits mixed at random
)
# Names that Spark or what starts it gives when the user gives none: they say nothing about the job.
_DEFAULT_NAME = (
    r"\*?|spark shell|pyspark-?shell|databricks shell|sparkr|sparklyr|sparksql::.*|spark connect server"
    r"|.*\.sparkconnectserver|livy-session-.*|zeppelin|arrow-spark"  # the last is Airflow's
)


@lru_cache(maxsize=1024)
def without_dates_and_ids(name: str) -> str:
    """ "orders_2026-01-31T02:00_run-17" becomes "orders_*_run-*"."""
    return compiled("|".join(_CHANGING)).sub(
        lambda found: (found["kept"] or found["kept_sign"] or "") + WILDCARD, " ".join(name[:500].split())
    )


def is_default_name(name: str) -> bool:
    """Of a name `without_dates_and_ids`."""
    return compiled(_DEFAULT_NAME).fullmatch(name) is not None
