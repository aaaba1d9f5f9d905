"""What the name of a field, and of those around it, tells about its text."""

import re
from collections.abc import Collection
from functools import lru_cache
from typing import Literal

Role = Literal[
    "prose",
    "log",
    "app",
    "host",
    "path",
    "relation",
    "user",
    "setting",
    "identifier",  # the value of a setting that names an account or a cluster, even if it is a number
    "key",
    "id",
    "version",
    "finding value",
]

_NAMED: dict[Role, str] = {
    "log": "description details sql raw plantext metadata condition filters datafilters "
    "partitionfilters castkeys exchangekeys message dominanterror failurereason removalreason excerpt stack "
    "stackexcerpt snippet queryname columns",
    "app": "appid appname applicationid applicationname",
    "host": "host hosts shsbaseurl bucket",
    "path": "path file sourceuri suggestedfile",
    "relation": "relation samplerelation target table rddname",
    "user": "user",
    "id": "docanchor",
    "key": "setting property maskedkeys absentkeys ignoredkeys withheldkeys",
    "version": "sparkversion",
    "finding value": "valuetext",
}
_ROLES = {name: role for role, names in _NAMED.items() for name in names.split()}
_SETTING_MAPS = ("values", "conf", "settings", "properties")
_SETTING_VALUES = ("current", "suggested", "proposed", "value", "baseline", "candidate")
_NAMES_SOMEONE = re.compile(
    r"(?:[._-](?:id|ID|uid)|Id|_ID|(?i:(?:catalog|account|project|org|tenant|user)id"
    r"|account|owner|user|name|queue|project|tenant|tags?))$"
)


def plain_name(field: str) -> str:
    return field.replace("_", "").lower()


def holds_settings(field: str, keys: Collection[object]) -> bool:
    """Whether a mapping is from keys of settings to their values, and not a record about them."""
    return plain_name(field) in _SETTING_MAPS and any("." in str(key) for key in keys)


def setting_role(key: object) -> Role:
    if key in ("spark.app.id", "spark.app.name"):
        return "app"
    return "identifier" if _NAMES_SOMEONE.search(str(key)) else "setting"


@lru_cache(maxsize=4096)
def roles_of(parent: str, fields: tuple[str, ...]) -> tuple[Role, ...]:
    """For each field of a record that stands under `parent`."""
    names = list(map(plain_name, fields))
    is_app = plain_name(parent) in ("app", "application") or "sparkversion" in names or "appid" in names
    is_setting = "key" in names or "setting" in names

    def role(name: str, field: str) -> Role:
        if is_app and name in ("id", "name"):
            return "app"
        if is_setting and name in _SETTING_VALUES:
            return "setting"
        is_id = name in ("id", "ids") or field.endswith(("Id", "Ids", "_id", "_ids", "IdA", "IdB"))
        return _ROLES.get(name) or ("id" if is_id else "prose")

    return tuple(map(role, names, fields))
