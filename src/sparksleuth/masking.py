"""The one list of secrets, and what makes log text safe to show.

Every repeat in a pattern is bounded or consumes what it passes, so time is linear in the text.
"""

import re
from collections.abc import Callable
from functools import cache
from itertools import pairwise
from typing import Any

REDACTED = "[redacted]"
MAX_DEPTH = 12

_ALWAYS_SECRET = r"secret|password|token|access[._-]?key"
# Short words count only when they stand alone: "bypass", "assign" and "Kansas" name no secret.
_SHORT_WORD = (
    r"(?-i:(?:(?<![A-Za-z])|(?<=-D))(?i:pass|pwd|sas|sig)|(?<=[a-z0-9])(?:Pass|Pwd|PWD|Sas|SAS|Sig))(?-i:(?![a-z]))"
    r"(?-i:(?<![A-Z])|(?![A-Z]))"
)
_KEY_KINDS = "access api account private encryption shared master client consumer signing subscription"
_SECRET_WORD = (
    rf"(?:{_ALWAYS_SECRET}|passwd|passphrase|(?:store|key)pass|credential|user[._]?info|connection[._]?string"
    rf"|(?:{_KEY_KINDS.replace(' ', '|')})[._ -]?key|{_SHORT_WORD}"
    r"|(?<=[._])auth(?![\w.-])|env\.\w{1,60}_key(?![\w.-]))"
)
_NAME_HINTS = (
    *("secret", "pass", "token", "pwd", "sas", "sig", "credential", ".auth", "_auth", "_key"),
    *(f"user{joint}info" for joint in ("", ".", "_")),
    *(f"connection{joint}string" for joint in ("", ".", "_")),
    *(f"{kind}{joint}key" for kind in _KEY_KINDS.split() for joint in ("", ".", "-")),
)
# An exception class or a stack frame (`InvalidToken: ...`, `Token.java:12`) is followed by no secret.
_NAME = (
    rf"(?:{_SECRET_WORD}[\w.-]{{0,120}}+|signature)"
    r"(?<!exception)(?<!error)(?<!\.java)(?<!\.scala)(?<!\.py)(?<!invalidtoken)(?<!expiredtoken)"
    r"(?<!masterkeyid)"  # a serial number in Hadoop's tokens
)
_QUOTE = r"""(?:\\{0,3}["'])"""
_QUOTED = r"""\\"(?:[^"\n]|(?<=\\\\\\)")*+"?|"(?:[^"\\\n]|\\.)*+"?|'(?:[^'\\\n]|\\.|'')*+'?"""
# A bare value may hold punctuation; only the start of the next parameter or a closing quote ends it.
_BARE = r"""(?:(?![&;,][\w.-]{1,40}=|\\?["'](?:[\s,;:)\]}>]|$))\S)++"""
_VALUE = rf"(?P<secret>{_QUOTED}|\{{[^{{}}\n]{{0,256}}\}}(?=;|\s|$)|{_BARE})"
# A token has a digit or an inner capital, which tells it from "basic authentication".
_LIKE_A_TOKEN = r"(?=[\w.~+/:-]{1,64}?(?-i:[A-Z0-9=]))"

# (any of these in the lower-cased text, pattern); the group `secret` is what goes.
_RULES: tuple[tuple[tuple[str, ...], str], ...] = (
    (
        ("private key",),
        r"(?s)(?P<secret>-----BEGIN [A-Z ]{0,30}PRIVATE KEY.*?(?:-----END [A-Z ]{0,40}-----|\Z))",
    ),
    # host:port is not user:password, whatever `@` follows in the path.
    (("@",), r"""://(?P<secret>[^\s:/"']{0,128}:(?!\d{1,5}(?:[/;,?"')\s]|$))(?:(?!://)\S){1,256})@"""),
    (("@",), r"""https?://(?P<secret>[^\s:/@"'?]{1,256})@"""),
    (("jdbc:oracle",), r"jdbc:oracle:\w{1,8}:(?P<secret>[^\s/@]{1,128}/\S{1,256})@"),
    (
        ("cookie",),
        rf"cookie{_QUOTE}?[ \t]?[=:][ \t]?{_QUOTE}?"
        r"""(?P<secret>(?:(?:; ?)?[\w.-]{1,64}=(?:"[^"\s;]*+"|[^\s;"'\\]*+)){1,32}+)""",
    ),
    # A scheme that we do not know may itself be the secret, so it goes with the token that follows it.
    (
        ("authorization", "cookie"),
        rf"(?:authorization|cookie){_QUOTE}?[ \t]?[=:][ \t]?{_QUOTE}?"
        r"(?:(?:bearer|basic|negotiate|digest|token|aws) )?+"
        rf"""(?P<secret>(?:[a-z-]{{2,30}} {_LIKE_A_TOKEN})?[^\s"'\\]{{6,}})""",
    ),
    (("bearer ", "basic "), rf"\b(?:bearer|basic) {_LIKE_A_TOKEN}(?P<secret>[\w.~+/-]{{8,}}=*)"),
    # WebHDFS's delegation token, and the key of an Azure function or a Google API.
    (("code=", "delegation=", "key="), r"[?&](?:code|delegation|key)=(?P<secret>[\w%=-]{30,})"),
    (_NAME_HINTS, rf"{_NAME}(?:{_QUOTE}\]?)?[ \t]{{0,40}}(?:=>|->|==?|:(?!//)|%3D)[ \t]{{0,40}}{_VALUE}"),
    # .option("password", "x"), PASSWORD 'x', and a pod's {"name": "DB_PASSWORD", "value": "x"}
    (
        _NAME_HINTS,
        rf"{_NAME}{_QUOTE}\s{{0,8}},\s{{0,80}}(?:{_QUOTE}value{_QUOTE}: ?)?(?P<secret>{_QUOTED})(?!:)",
    ),
    (("password", "identified by"), rf"(?:\bpassword|identified by)[ \t]{{1,8}}(?P<secret>{_QUOTED})"),
    (_NAME_HINTS, rf"{_NAME}\r?\n\s{{1,40}}value: {_VALUE}"),
    (_NAME_HINTS, rf"{_NAME}(?:</name>\s{{0,80}}<value>|>(?=[^<\n]{{1,2048}}</))(?P<secret>[^<\n]+)"),
    # --password x; spark-submit --verbose's (spark.a.password,x); a line of spark-defaults.conf
    (_NAME_HINTS, rf"(?<![\w-])--?[\w.-]{{0,60}}?{_NAME}[ \t]{{1,8}}(?!-){_VALUE}"),
    (_NAME_HINTS, rf"\((?:spark|fs|javax)\.[\w.-]{{0,120}}?{_NAME}, ?{_VALUE}"),
    (_NAME_HINTS, rf"(?m)^[ \t]{{0,8}}(?:spark|fs)\.[\w.-]{{0,120}}?{_NAME}[ \t]{{1,80}}{_VALUE}"),
    # The commands that a failed subprocess quotes, as a line or as a Python list.
    (("curl",), rf"""\bcurl\b[^\n]{{0,400}}?[\s'](?:-u|--user)[\s=',"]{{0,5}}[^\s:]{{1,128}}:{_VALUE}"""),
    (
        ("mysql", "beeline", "sshpass"),
        r"\b(?:mysql|mysqldump|beeline|sshpass)[\s']"
        rf"""[^\n]{{0,400}}?(?<=[\s'])(?-i:-p)(?:', '| )?+(?!-){_VALUE}""",
    ),
    (("hooks.slack.com",), r"hooks\.slack\.com/\w{1,20}/(?P<secret>[\w/+=%-]+)"),
    # Secrets known by their shape: an AWS key id and the secret key beside it, session tokens, JWTs...
    (
        ("akia", "asia"),
        r"""(?-i:(?P<secret>(?:AKIA|ASIA)[A-Z0-9]{16}(?:[\s,:"']{1,6}[A-Za-z0-9/+]{40}(?![\w/+]))?))""",
    ),
    (
        (
            *("iqojb3jp", "gzxivyxdz", "eyj", "ghp_", "gho_", "ghs_", "ghu_", "github_pat_", "glpat-"),
            *("dapi", "xox", "aiza", "ya29.", "hf_", "sk-ant-", "sk-proj-", "sk_live_"),
        ),
        r"(?-i:(?<![A-Za-z0-9])(?P<secret>(?:IQoJb3Jp|F[wQ]oGZXIvYXdz)[\w/+=%]{20,}|eyJ[\w-]{8}[\w.-]{12,}"
        r"|(?:gh[posu]_|github_pat_|glpat-|ya29\.|sk-ant-|sk-proj-|sk_live_)[\w-]{20,}|hf_[A-Za-z0-9]{34,}"
        r"|dapi[0-9a-f]{32}|xox[abpr]-[\w-]{10,}|AIza[\w-]{35}))",
    ),
)
# Most texts hold none of these, and leave after one look for each.
_HINT_STEMS = ("key", *dict.fromkeys(hint for hints, _ in _RULES for hint in hints if "key" not in hint))

_UNPRINTABLE = (
    r"(?:\x1b\[|\x9b)[0-?]{0,64}[ -/]{0,8}[@-~]|\x1b[\]PX^_][^\x07\x1b\n]{0,2048}(?:\x07|\x1b\\)"
    r"|\x1b[()][0-~]"
    r"|[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\ufeff\ud800-\udfff]"
)


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.IGNORECASE)


def mask_text(text: str) -> str:
    """The text with each secret replaced by `[redacted]`."""
    holds: Callable[[str], bool] = text.lower().__contains__
    if not any(map(holds, _HINT_STEMS)):
        return text
    names_a_secret = any(map(holds, _NAME_HINTS)) and _compiled(_NAME).search(text) is not None
    for hints, pattern in _RULES:
        if names_a_secret if hints is _NAME_HINTS else any(map(holds, hints)):
            text = _compiled(pattern).sub(_withhold, text)
    return text


def _withhold(match: re.Match[str]) -> str:
    """Replace the secret, keeping its quotes or the brackets that close around it."""
    secret = match["secret"]
    quote = next((mark for mark in ('\\"', '"', "'") if secret.startswith(mark)), "")
    if quote:
        masked = quote + REDACTED + (quote if secret[len(quote) :].endswith(quote) else "")
    else:
        rest = secret.removeprefix(REDACTED)
        masked = REDACTED + rest[len(rest.rstrip(",;)]")) :]
    start, end = match.span("secret")
    return match.string[match.start() : start] + masked + match.string[end : match.end()]


def is_secret_setting(key: str, value: str) -> bool:
    """Whether a setting's whole value must be withheld."""
    return bool(_compiled(_SECRET_WORD).search(key) or _compiled(_ALWAYS_SECRET).search(value))


def printable(text: str) -> str:
    """The text without terminal escapes, control and bidirectional characters; newline and tab stay."""
    return text if text.isprintable() else re.sub(_UNPRINTABLE, "", text)


def clean(text: str | None) -> str:
    """Printable first and masked second: a colour code inside `password=` would hide the name."""
    return mask_text(printable(text or ""))


def cleaned(value: Any) -> Any:
    """A JSON value with each text cleaned, and nothing left under a key or flag that names a secret."""
    shown = cache(clean)  # rows repeat their keys
    names_a_secret = cache(lambda key: is_secret_setting(key, ""))

    def walk(value: Any, depth: int) -> Any:
        if depth > MAX_DEPTH:
            return "[nested too deeply]"
        if isinstance(value, dict):
            return {
                shown(key): REDACTED
                if names_a_secret(key) and not isinstance(item, bool | None)
                else walk(item, depth + 1)
                for key, item in value.items()
            }
        if isinstance(value, list | tuple):
            return [
                REDACTED if _is_secret_flag(before) else walk(item, depth + 1)
                for before, item in pairwise([None, *value])
            ]
        return shown(value) if isinstance(value, str) else value

    return walk(value, 0)


def _is_secret_flag(text: object) -> bool:
    return isinstance(text, str) and text.startswith("-") and "=" not in text and is_secret_setting(text, "")


def fenced(text: str) -> str:
    """The text as a Markdown code block that nothing inside it can close."""
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}text\n{text}\n{fence}"
