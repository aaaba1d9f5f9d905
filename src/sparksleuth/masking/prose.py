"""Secrets that a program prints in a sentence, where only the value's look tells it from the next word."""

import re
from collections.abc import Iterator

from sparksleuth.masking.names import compiled
from sparksleuth.masking.spans import QUOTED, Span, unquoted

HINTS = ("password", "passwd", "passphrase", "secret", "token", "credential", " key ", "_key ", "apikey ")
_NOUN = (
    r"(?P<password>password|passwd|passphrase)|secret(?:[ ._-]?key)?|token|credentials?"
    r"|(?:api|access|account|private|encryption|signing|licen[cs]e)[ ._-]?key"
)
# "password hunter2", "the password for user etl is: hunter2", "DB_PASSWORD has been set to hunter2"
_SENTENCE = (
    rf"(?P<noun>{_NOUN})(?:(?: (?:for|of|used|given|value)(?: [^\s:]{{1,80}}+){{0,3}}?)?"
    r"(?P<verb>(?: (?:is|was|has been))? (?:set|reset|changed) to:?| (?:is|was|are)(?: now| still)?:?|:))?"
    rf"""[ \t]{{1,8}}(?=(?P<secret>{QUOTED}|\S{{1,4096}}?(?=[.,;:)\]}}"']{{0,3}}(?:\s|\\n|$)|",")))"""
)
_ENDS_THE_CLAUSE = (
    r"""[.,;)}"']{0,3}[ \t]*+(?:$|\r?\n|\\n)|[.,;] |\.?",["]| (?:but|and|so|yet|which|while|for|on) """
)
# A place, a class or a frame, a time or a date, an amount, a placeholder, an id of YARN's, an algorithm.
_NO_SECRET = (
    r"\W*+(?:redacted|hidden|masked)?\W*+|[\w+]+:/.*|[/~.]\S*/.*|/[a-z_.-]+|[<{%$]\S*[>}s]|\(.*|\S+=.*[^=]"
    r"|(?-i:(?:[a-z_]\w*\.){2,}[\w$]+.*)|\d{4}-\d\d-\d\d.*|\d\d?:\d\d.*|\d[\d.]*[a-z%]{1,3}"
    r"|(?:application|appattempt|container)_\w+|(?:base|sha|md|aes|utf|oauth|rsa|log)-?\d{1,4}j?(?:-\w+)?"
)
_LETTERS_AND_MORE = r"(?=.*[a-z]).*(?:\d|\w[!#$%&*+@^~]|[!#$%&*+@^~]\w).*"
_LIKE_A_KEY = r"(?=.{12}).*?(?<![a-z0-9])(?=[a-z]*+\d)(?=\d*+[a-z])[a-z0-9]{8}.*"
# What a sentence says of a password, by the word's ending or else by this list.
_DESCRIBES = (
    r"\w+(?:ed|ing|ble|ory|ary|ive|ous|ful|less|ent|ant|ly|al|ect|id)|(?:un|in|non-?|not_?)\w+|\w+-\w+ed"
    r"|wrong|right|empty|blank|null|none|nil|true|false|okay|fine|good|weak|short|long|stale|strong|secure"
    r"|safe|known|given|hidden|shown|sent|kept|lost|read|reset|gone|found|ready|here|there|below|above"
    r"|default|secret|private|public|plain|plaintext|cleartext|clear|same|obsolete|corrupt|taken|forbidden"
)
# "using password authentication", "with password from the vault"
_ABOUT_A_PASSWORD = (
    r"\w+(?:tion|[^s]s)|auth\w*|provider|manager|file|from|that|which|like|hash|login|prompt|policy|store"
    r"|value|field|\w+-only"
)
_LONG_WORD = 12  # a shorter one after "the token is" or "the secret is" is more likely a name


def in_sentences(text: str) -> Iterator[Span]:
    return (found.span("secret") for found in _sentences(text))


def named_in_sentences(text: str) -> Iterator[tuple[str, str]]:
    """Each secret, after what the sentence calls it."""
    return ((found["noun"], unquoted(found["secret"])) for found in _sentences(text))


def describes(word: str) -> bool:
    """As "expired" does after "password:"."""
    return compiled(_DESCRIBES).fullmatch(word) is not None


def _sentences(text: str) -> Iterator[re.Match[str]]:
    return filter(_is_the_secret, compiled(_SENTENCE).finditer(text))


def _is_given_with(found: re.Match[str]) -> bool:
    is_after_with = found.string.endswith(("with ", "using ", "Using "), 0, found.start())
    return bool(is_after_with and found["password"] and not found["verb"])


def _is_the_secret(found: re.Match[str]) -> bool:
    value = unquoted(found["secret"])
    if len(value) < 4 or compiled(_NO_SECRET).fullmatch(value):
        return False
    if _is_given_with(found) and value.replace("-", "").isalpha():
        return not (describes(value) or compiled(_ABOUT_A_PASSWORD).fullmatch(value))
    # "Unexpected token col1" and "secret db-creds2 not found" name no secret.
    if not (found["password"] or found["verb"]):
        return value == found["secret"] and bool(compiled(_LIKE_A_KEY).fullmatch(value))
    if compiled(_LETTERS_AND_MORE).fullmatch(value):
        return not value.removesuffix("!").isalpha()
    if not found["verb"] or describes(value) or (len(value) < _LONG_WORD and not found["password"]):
        return False
    is_last = compiled(_ENDS_THE_CLAUSE).match(found.string, found.end("secret"))
    return found["verb"] != ":" and (value != found["secret"] or bool(is_last))
