"""Walk a document, and replace each text in it as its field demands."""

import re
from collections.abc import Callable, Mapping
from copy import copy
from typing import Any, Literal, TypeVar

import numpy as np
from msgspec import Struct, UnsetType
from msgspec.structs import astuple, force_setattr

from sparksleuth.model.run import Run
from sparksleuth.report.redaction.fields import Role, holds_settings, plain_name, roles_of, setting_role
from sparksleuth.report.redaction.names import Name, Names, place_name
from sparksleuth.report.redaction.sentences import GONE, Pieces, Sentences, log_text, rendered, setting_key
from sparksleuth.report.redaction.vocabulary import VERSION, is_plain_setting, vocabulary

T = TypeVar("T")
Use = Role | Literal["field"]  # the last is a key of a mapping
Replace = Callable[[Use, str], str]

_NO_TEXT = frozenset({int, float, bool, type(None), UnsetType})
_OWN_ID = re.compile(r"[0-9a-f]{8,32}|[A-Za-z]{1,3}-?\d{1,9}|#[a-z-]{1,60}")
_KEY = re.compile(r"(?:spark|fs)\.")


class Redactor:
    """One for each output, so that a pseudonym means the same all through it."""

    def __init__(self, *runs: Run) -> None:
        self._names = Names()
        self._names.learn(runs)

    def learn(self, run: Run) -> None:
        self._names.learn([run])

    def text(self, text: str) -> str:
        return self.document(text)

    def document(self, document: T) -> T:
        """The same shape and types, with other text. The original is not changed."""
        found: dict[tuple[Use, str], None] = {}

        def note(use: Use, text: str) -> str:
            found[use, text] = None
            return text

        _walk(document, "", "prose", note)
        # What one field says outright, a sentence elsewhere may quote.
        for use, text in found:
            self._learn_field(use, text)
        sentences = Sentences(self._names)
        pieces = {key: self._clean(*key, sentences) for key in found}
        self._names.number(piece for parts in pieces.values() for piece in parts if isinstance(piece, Name))
        clean = {key: rendered(parts, self._names) for key, parts in pieces.items()}
        redacted: T = _walk(document, "", "prose", lambda use, text: clean[use, text])
        return redacted

    def _learn_field(self, use: Use, text: str) -> None:
        if use == "log" or (use in ("setting", "identifier", "finding value") and not _may_stay(text)):
            self._names.quote(text)
        elif name := _name_in(use, text):
            self._names.add(text, name)

    def _clean(self, use: Use, text: str, sentences: Sentences) -> Pieces:
        known = self._names.known(text)
        if not text or (use == "field" and vocabulary().is_field_name(text)):
            return [text]
        if name := _name_in(use, text):
            return [known if known and known.kind == name.kind == "app" else name]
        if use in ("setting", "identifier"):
            is_name = known is not None and known.kind in ("app", "host", "user")
            stays = is_plain_setting(text) and not (use == "identifier" and text.strip().isdigit())
            return [text] if stays else [known if known and is_name else GONE]
        if use in ("log", "finding value"):
            return [text] if use == "finding value" and _may_stay(text) else log_text(text)
        if use == "key" or (use == "field" and _KEY.match(text)):
            return setting_key(text, self._names)
        if use == "version":
            version = VERSION.match(text)
            return [version[0] if version else GONE]
        if use == "id" and not known and _OWN_ID.fullmatch(text):
            return [text]
        return sentences.clean(text)


def _name_in(use: Use, text: str) -> Name | None:
    if use == "app" or use == "user":
        return Name(use, text if use == "app" else "")
    if use == "host":
        return Name("host", place_name(text, "host").text)
    if use in ("path", "relation"):
        return place_name(text, "path" if use == "path" else "table")
    return None


def _may_stay(value: str) -> bool:
    return is_plain_setting(value) or value in vocabulary().literals


def _walk(value: Any, field: str, role: Role, replace: Replace) -> Any:
    if isinstance(value, str):
        return replace(role, value)
    if isinstance(value, Struct):
        return _struct(value, field, role, replace)
    if isinstance(value, Mapping):
        return _mapping(value, field, role, replace)
    if isinstance(value, list | tuple):
        if _NO_TEXT.issuperset(map(type, value)):
            return value
        items = [_walk(item, field, role, replace) for item in value]
        return items if isinstance(value, list) else getattr(value, "_make", tuple)(items)
    if type(value) in _NO_TEXT or (isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biuf"):
        return value
    raise TypeError(f"A {type(value).__name__} may hold text, and cannot be redacted.")


def _struct(record: Struct, parent: str, inherited: Role, replace: Replace) -> Struct:
    values = astuple(record)
    if _NO_TEXT.issuperset(map(type, values)):
        return record
    fields, changed = record.__struct_fields__, record
    for field, value in zip(fields, _record(fields, values, parent, inherited, replace), strict=True):
        if value is not getattr(record, field):
            changed = copy(record) if changed is record else changed
            force_setattr(changed, field, value)
    return changed


def _mapping(mapping: Mapping[Any, Any], field: str, role: Role, replace: Replace) -> dict[Any, Any]:
    is_settings = holds_settings(field, mapping)
    if is_settings:
        values = [_walk(value, field, setting_role(key), replace) for key, value in mapping.items()]
    else:
        values = _record(tuple(map(str, mapping)), tuple(mapping.values()), field, role, replace)
    clean: dict[Any, Any] = {}
    repeats: dict[str, int] = {}
    for key, value in zip(mapping, values, strict=True):
        key = (
            replace("key" if is_settings else "field", key)
            if isinstance(key, str)
            else _walk(key, "", "prose", replace)
        )
        if key in clean:  # two that now read alike must not become one
            repeats[key] = repeats.get(key, 1) + 1
            key = f"{key} ({repeats[key]})"
        clean[key] = value
    return clean


def _record(
    fields: tuple[str, ...], values: tuple[Any, ...], parent: str, inherited: Role, replace: Replace
) -> list[Any]:
    roles = (inherited,) * len(fields) if inherited == "log" else roles_of(parent, fields)
    if "setting" in roles:
        key = next(v for f, v in zip(fields, values, strict=True) if plain_name(f) in ("key", "setting"))
        if setting_role(key) == "identifier":
            roles = tuple("identifier" if role == "setting" else role for role in roles)
    if "app" in roles:
        # Runs of one job share a name, so a name goes by the id beside it.
        texts = [(f, v) for f, v, role in zip(fields, values, roles, strict=True) if role == "app" and v]
        id = next((text for field, text in texts if plain_name(field).endswith("id")), None)
        for _, text in texts:
            _walk(text, "", "app", replace)
        values = tuple((id or v) if role == "app" and v else v for v, role in zip(values, roles, strict=True))
    return [
        value if type(value) in _NO_TEXT else _walk(value, field, role, replace)
        for field, value, role in zip(fields, values, roles, strict=True)
    ]
