"""Options and settings inside a text, as SQL, plans, command lines and connection strings spell them."""

import re
from collections.abc import Callable, Iterable, Iterator

from sparksleuth.masking.names import (
    compiled,
    is_harmless_option,
    is_harmless_variable,
    is_secret_setting,
)
from sparksleuth.masking.spans import NESTED_QUOTE, QUOTE, QUOTED, WHOLE_VALUE, Span, unquoted

_KEY = r"[\w.-]{1,200}+"
_SQL_LIST = r"\b(?:options|(?:tbl|db|serde)?properties|credentials?|encryption|(?P<with>with))\s{0,80}\("
_SQL_TOKEN = (
    r"""(?s)(?P<comment>--[^\n]*+|/\*.*?(?:\*/|\Z))|`[^`]*+`?|[(),]|(?P<number>\d[\w.]*+)|[\w.-]++"""
    r"""|(?P<string>'(?:[^'\\]|\\.|'')*+'?|"(?:[^"\\]|\\.)*+"?)"""
)
# Spark prints these without quotes, so a value ends only where the next option or the list's end is seen.
_SCALA_MAP = (
    r"(?-i:Map)\(",
    r"(?P<name>[^,()\n]{1,200}?) -> (?P<secret>[^\n]*?)(?:(?P<more>, )(?=[^,()\n]{1,200}? -> )"
    r"|\)(?=[,\])]| *$| *\n)|(?=\n)|$)",
)
_PLAN_LIST = (
    rf"(?:, |Properties: |Options: )\[(?={_KEY}=)",
    rf"(?P<name>{_KEY})=(?P<secret>[^\n]*?)(?:(?P<more>, )(?={_KEY}=)|\](?=[,\])\s]|$)|(?=\n)|$)",
)
_CONNECTION = (
    r"""(?:\bjdbc:|\b(?:mongodb(?:\+srv)?|rediss?|amqps?|postgres(?:ql)?|mysql|snowflake)://"""
    r"""|(?<![\w.])(?-i:Endpoint|Server|Driver|DRIVER|Data Source|DefaultEndpointsProtocol|HostName)=)"""
    r"""(?:[^\s"'{]|\{[^{}\n]{0,256}\}|(?<=;) | (?=\w{1,20}=)(?<=;\w{4} ))++"""
)
_PARAMETER = r"[?&;] ?(?P<name>[\w. -]{1,60}+)=(?P<secret>\{[^{}]*+\}|[^&;]*+)"
_COMMAND = r"(?:spark-submit|spark-sql|pyspark|\.jar|\.py|\.sh|\bjava|\bcommand|\bargs|\barguments)\b[^\n]*+"
_FLAG = rf"""(?<![^\s'"\[])--(?P<name>[a-z]{_KEY})(?:=|', (?!'-)|", ?(?!"-)| {{1,8}}(?!-)){WHOLE_VALUE}"""
# One argument of a command, in quotes since its value has a space: 'spark.a=x y', "-Da=x y", '--a=x y'
_QUOTED_ARGUMENT = (
    rf"""(?<![^\s\[(=,])(?P<quote>'|\\?")(?:(?P<flag>--)|(?-i:-D)|(?=spark\.))(?P<name>{_KEY})="""
    rf"(?P<secret>(?:{NESTED_QUOTE}|(?!(?P=quote))(?:\\.|[^\n]))++)"
)
_STATEMENT_START = r"""(?:\A|;|> |==\n|\(["'])\s{0,80}"""


def _unless_harmless(matches: Iterable[re.Match[str]]) -> Iterator[Span]:
    for match in matches:
        if not is_harmless_option(match["name"], _value(match)):
            yield match.span("secret")


def _value(match: re.Match[str]) -> str:
    return unquoted(match["secret"].rstrip(",;)]"))


def in_sql_lists(text: str) -> Iterator[Span]:
    """OPTIONS (a 'x', 'b' = 'y'), TBLPROPERTIES (...), WITH (CREDENTIAL (...)), .options(a="x")."""
    at = 0
    while opening := compiled(_SQL_LIST).search(text, at):
        depth, name, at = 1, None, len(text)
        for token in compiled(_SQL_TOKEN).finditer(text, opening.end()):
            is_literal = token["string"] or (token["number"] and not opening["with"])  # "with (code 1370)"
            if token[0] in ("(", ")", ","):
                depth += {"(": 1, ")": -1, ",": 0}[token[0]]
                name = None if token[0] == "," and depth == 1 else name
            elif name is None and not token["comment"]:
                name = unquoted(token[0])
            elif is_literal and not is_harmless_option(name or "", unquoted(token[0])):
                yield token.span()
            if not depth:
                at = token.end()
                break


def _in_printed_lists(opener: str, entry: str) -> Callable[[str], Iterator[Span]]:
    def entries(text: str) -> Iterator[re.Match[str]]:
        at = 0
        while opening := compiled(opener).search(text, at):
            at = opening.end()
            while found := compiled(entry).match(text, at):
                yield found
                at = found.end()
                if not found["more"]:
                    break

    return lambda text: _unless_harmless(entries(text))


in_scala_maps = _in_printed_lists(*_SCALA_MAP)
in_plan_lists = _in_printed_lists(*_PLAN_LIST)


def in_option_calls(text: str) -> Iterator[Span]:
    """A line of code in a traceback: .option("a", "x")."""
    call = rf"\.option\({QUOTE}(?P<name>{_KEY}){QUOTE}, ?(?P<secret>{QUOTED})"
    return _unless_harmless(compiled(call).finditer(text))


def in_connection_strings(text: str) -> Iterator[Span]:
    for found in compiled(_CONNECTION).finditer(text):
        yield from _unless_harmless(compiled(_PARAMETER).finditer(text, *found.span()))


def in_commands(text: str) -> Iterator[Span]:
    """Only after what starts a program: in a sentence, the word after a flag is no value."""
    for found in compiled(_COMMAND).finditer(text):
        yield from _unless_harmless(compiled(_FLAG).finditer(text, *found.span()))


def in_flags(text: str) -> Iterator[Span]:
    return _unless_harmless(compiled(_FLAG).finditer(text))


def in_quoted_arguments(text: str) -> Iterator[Span]:
    for found in compiled(_QUOTED_ARGUMENT).finditer(text):
        name, value = found["name"], found["secret"]
        if found["flag"]:
            is_secret = not is_harmless_option(name, value)
        else:  # any options that follow are judged by their own names
            is_secret = is_secret_setting(name, value.partition(" -")[0])
        if is_secret:
            yield found.span("secret")


def in_variables(text: str) -> Iterator[Span]:
    """A launch script's `export A=x`, and the `A -> x` of YARN's launch context."""
    variable = r"(?m)(?:\bexport |^ {2,8}(?=\w++ -> ))(?P<name>(?-i:[A-Z_][A-Z0-9_]*+))(?:=| -> )"
    for found in compiled(rf"{variable}(?P<secret>[^\n]*+)").finditer(text):
        if not is_harmless_variable(found["name"]):
            yield found.span("secret")


def _in_settings(pattern: str) -> Callable[[str], Iterator[Span]]:
    def find(text: str) -> Iterator[Span]:
        for found in compiled(pattern).finditer(text):
            if is_secret_setting(unquoted(found["name"]), _value(found)):
                yield found.span("secret")

    return find


in_java_options = _in_settings(rf"-(?<![\w-]-)(?-i:D)(?P<name>{_KEY})={WHOLE_VALUE}")
in_set_statements = _in_settings(
    rf"{_STATEMENT_START}set\s{{1,80}}(?:var(?:iable)? )?(?P<name>`[^`\n]{{1,200}}`|[\w.:-]{{1,200}}+)"
    r"\s{0,80}=\s{0,80}(?P<secret>[^\n]*+)"
)
in_set_commands = _in_settings(r"\((?P<name>\w{1,60}\.[\w.-]{1,200}+),Some\((?P<secret>[^\n]*+)")
# --conf k=v, (k,v), "k": "v", .config("k", "v"), k -> v, and a line of spark-defaults.conf
in_spark_settings = _in_settings(
    rf"(?m)(?P<line>^[ \t]{{0,8}})?(?<![\w.])(?P<name>spark\.{_KEY})"
    rf"(?:{QUOTE} ?[,:] ?| ?= ?|,(?! )| -> |(?(line)[ \t]{{1,80}}(?=\S++$)|(?!)))(?!-D){WHOLE_VALUE}"
)
