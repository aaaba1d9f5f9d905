"""Every way in which a secret is looked for in a text.

Every repeat in a pattern is bounded or consumes what it passes, so time is linear in the text.
"""

from collections.abc import Callable, Iterable
from functools import lru_cache
from itertools import compress

from sparksleuth.masking import expressions, literals, options, prose, web
from sparksleuth.masking.names import SECRET_HINTS, SECRET_WORD, compiled, is_secret_setting
from sparksleuth.masking.spans import QUOTE, QUOTED, REDACTED, VALUE, Span, withhold

Finder = Callable[[str], Iterable[Span]]

# An exception class or a stack frame (`InvalidToken: ...`, `Token.java:12`) is followed by no secret.
_NAME = (
    rf"(?:{SECRET_WORD}[\w.-]{{0,120}}+|signature)"
    r"(?<!exception)(?<!error)(?<!\.java)(?<!\.scala)(?<!\.py)(?<!invalidtoken)(?<!expiredtoken)"
    r"(?<!masterkeyid)"  # a serial number in Hadoop's tokens
    r"(?<!unexpected token)(?!: (?-i:YES|NO)\))"  # a parser's, and MySQL's "(using password: NO)"
)
# A token has a digit or an inner capital, which tells it from "basic authentication".
_LIKE_A_TOKEN = r"(?=[\w.~+/:-]{1,64}?(?-i:[A-Z0-9=]))"

# (any of these in the lower-cased text, pattern); the group `secret` is what goes.
_PATTERNS: tuple[tuple[tuple[str, ...], str], ...] = (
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
        rf"cookie{QUOTE}?[ \t]?[=:][ \t]?{QUOTE}?"
        r"""(?P<secret>(?:(?:; ?)?[\w.-]{1,64}=(?:"[^"\s;]*+"|[^\s;"'\\]*+)){1,32}+)""",
    ),
    # A scheme that we do not know may itself be the secret, so it goes with the token that follows it.
    (
        ("authorization", "cookie"),
        rf"(?:authorization|cookie){QUOTE}?[ \t]?[=:][ \t]?{QUOTE}?"
        r"(?:(?:bearer|basic|negotiate|digest|token|aws) )?+"
        rf"""(?P<secret>(?:[a-z-]{{2,30}} {_LIKE_A_TOKEN})?[^\s"'\\]{{6,}})""",
    ),
    (("bearer ", "basic "), rf"\b(?:bearer|basic) {_LIKE_A_TOKEN}(?P<secret>[\w.~+/-]{{8,}}=*)"),
    # WebHDFS's delegation token, and the key of an Azure function or a Google API, in the rest of a query.
    (("code=", "delegation=", "key="), r"&(?:code|delegation|key)=(?P<secret>[\w%=-]{30,})"),
    (SECRET_HINTS, rf"{_NAME}(?:{QUOTE}\]?)?[ \t]{{0,40}}(?:=>|->|==?|:(?!//)|%3D)[ \t]{{0,40}}{VALUE}"),
    # .option("password", "x"), PASSWORD 'x', and a pod's {"name": "DB_PASSWORD", "value": "x"}
    (
        SECRET_HINTS,
        rf"{_NAME}{QUOTE}\s{{0,8}},\s{{0,80}}(?:{QUOTE}value{QUOTE}: ?)?"
        rf"(?:\w{{1,20}}\()?(?P<secret>{QUOTED})(?!:)",
    ),
    (("password", "identified by"), rf"(?:\bpassword|identified by)[ \t]{{1,8}}(?P<secret>{QUOTED})"),
    # An option whose list began before the text: `..., token 'x')`
    (SECRET_HINTS, rf"""[(,]\s{{0,40}}["'`]?[\w.-]{{0,120}}?{_NAME}["'`]? {{1,8}}(?P<secret>{QUOTED})"""),
    (SECRET_HINTS, rf"{_NAME}\r?\n\s{{1,40}}value: {VALUE}"),
    (SECRET_HINTS, rf"{_NAME}(?:</name>\s{{0,80}}<value>|>(?=[^<\n]{{1,2048}}</))(?P<secret>[^<\n]+)"),
    # --password x; spark-submit --verbose's (spark.a.password,x); a line of spark-defaults.conf
    (SECRET_HINTS, rf"(?<![\w-])--?[\w.-]{{0,60}}?{_NAME}[ \t]{{1,8}}(?!-){VALUE}"),
    (SECRET_HINTS, rf"\((?:spark|fs|javax)\.[\w.-]{{0,120}}?{_NAME}, ?{VALUE}"),
    (SECRET_HINTS, rf"(?m)^[ \t]{{0,8}}(?:spark|fs)\.[\w.-]{{0,120}}?{_NAME}[ \t]{{1,80}}{VALUE}"),
    # The commands that a failed subprocess quotes, as a line or as a Python list.
    (("curl",), rf"""\bcurl\b[^\n]{{0,400}}?[\s'](?:-u|--user)[\s=',"]{{0,5}}[^\s:]{{1,128}}:{VALUE}"""),
    (
        ("mysql", "beeline", "sshpass"),
        r"\b(?:mysql|mysqldump|beeline|sshpass)[\s']"
        rf"""[^\n]{{0,400}}?(?<=[\s'])(?-i:-p)(?:', '| )?+(?!-){VALUE}""",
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


def _matches_of(pattern: str) -> Finder:
    return lambda text: (match.span("secret") for match in compiled(pattern).finditer(text))


# Those that know a value's syntax come first, since they see where it ends.
_RULES: tuple[tuple[tuple[str, ...], Finder], ...] = (
    (("spark.", "'-d", '"-d', "--"), options.in_quoted_arguments),
    (("crypt", "hmac", "defaultvalue"), expressions.in_keyed_calls),
    (("keys: [",), literals.in_constant_maps),
    (("] as ", ")#"), literals.in_constant_structs),
    (("map(", "map_from_", "struct("), literals.in_calls),
    (("header",), web.in_header_maps),
    (("options", "properties", "credential", "encryption", "with"), options.in_sql_lists),
    (("map(",), options.in_scala_maps),
    ((", [", "properties", "options"), options.in_plan_lists),
    ((".option(",), options.in_option_calls),
    (("set",), options.in_set_statements),
    ((",some(",), options.in_set_commands),
    (SECRET_HINTS, expressions.beside_secret_columns),
    *((hints, _matches_of(pattern)) for hints, pattern in _PATTERNS),
    (prose.HINTS, prose.in_sentences),
    (("jdbc:", "://", ";"), options.in_connection_strings),
    (("?",), web.in_url_queries),
    (("x-",), web.in_custom_headers),
    (("-d",), options.in_java_options),
    (("spark.",), options.in_spark_settings),
    (("--",), options.in_commands),
    (("export ", " -> "), options.in_variables),
)
_HINTS = tuple(dict.fromkeys(hint for hints, _ in _RULES for hint in hints))
_LONGEST_CACHED = 500


def _wording(lowered: str) -> bytes:
    """The texts of a long run differ mostly in their numbers."""
    return lowered.encode(errors="replace").translate(None, b"0123456789")


_HINT_WORDINGS = tuple(_wording(hint).decode() for hint in _HINTS)


@lru_cache(maxsize=4096)
def _possible_hints(wording: bytes) -> tuple[str, ...]:
    """All that a text of this wording can hold, whatever its numbers."""
    return tuple(compress(_HINTS, map(wording.decode().__contains__, _HINT_WORDINGS)))


def mask_text(text: str) -> str:
    """The text with each secret replaced by `[redacted]`."""
    lowered = text.lower()
    possible = _possible_hints(_wording(lowered)) if len(text) <= _LONGEST_CACHED else _HINTS
    # Most texts hold none, and are returned without running any pattern.
    if not (held := set(filter(lowered.__contains__, possible))):
        return text
    names_a_secret = not held.isdisjoint(SECRET_HINTS) and compiled(_NAME).search(text) is not None
    for hints, find in _RULES:
        if names_a_secret if hints is SECRET_HINTS else not held.isdisjoint(hints):
            text = withhold(text, find(text))
    return text


@lru_cache(maxsize=2048)  # the runs of a fleet share most of their settings
def shown_setting(key: str, value: str) -> str:
    """A setting's value, withheld whole or masked."""
    if is_secret_setting(key, value):
        return REDACTED
    return mask_text(withhold(value, options.in_flags(value)) if "--" in value else value)
