"""What queries and stages are, apart from their ids: the keys and tokens on which they pair."""

import re
from collections.abc import Callable, Hashable
from functools import cache, lru_cache

from msgspec import Struct

from sparksleuth.compare.options import Patterns
from sparksleuth.model.code_location import user_frames
from sparksleuth.model.plan import Operator
from sparksleuth.model.plan_text import marked_texts, normal_name, normal_text
from sparksleuth.model.profiles import StageProfile

_ATTRIBUTE = re.compile(r"0#(\w+)")  # backwards, since a pattern that starts with a literal is far faster
# What Spark's cut left of a path's last part, and the seeds that it draws for itself.
_ACCIDENTS = re.compile(
    r"(?<=/)[^/\s]{0,200}(?=\.\.\.)|(?:(?<=rand\()|(?<=randn\()|(?<=uuid\(Some\())-?\d{10,}"
)
_TOKEN = re.compile(r"\w+")
_CODEGEN = ("WholeStageCodegen", "InputAdapter")
_USER_FRAMES = 3


class PlanShape(Struct, gc=False, eq=False):
    """A plan's normal form. Plans that differ only in ids share one, across both runs."""

    operators: list[Operator]  # of the first such plan
    names: tuple[str, ...]
    texts: tuple[str, ...]
    marked: tuple[str, ...]  # the texts with `#0` after each attribute
    kind: int  # equal for equal `texts`
    _whole_structure: Hashable = None

    def attributes(self, indexes: tuple[int, ...] | range) -> frozenset[str]:
        return frozenset(_ATTRIBUTE.findall("\n".join([self.marked[index] for index in indexes])[::-1]))

    def tokens(self, indexes: tuple[int, ...] | range) -> frozenset[str]:
        texts = [self.texts[i] for i in indexes if not self.operators[i].name.startswith(_CODEGEN)]
        return frozenset(_TOKEN.findall("\n".join(texts)))

    def structure(self, indexes: tuple[int, ...] | range) -> Hashable:
        """The operators as a tree of names, with the attributes that they mention."""
        places: dict[int, int] = {}
        tree = []
        for index in indexes:
            if not self.operators[index].name.startswith(_CODEGEN):
                parent = self.operators[index].parent
                while parent >= 0 and parent not in places:
                    parent = self.operators[parent].parent
                places[index] = len(places)
                tree.append((self.names[index], places.get(parent)))
        return (tuple(tree), self.attributes(indexes)) if tree else None

    @property
    def whole_structure(self) -> Hashable:
        self._whole_structure = self._whole_structure or self.structure(range(len(self.texts)))
        return self._whole_structure

    def features(self) -> tuple[tuple[str, ...], ...]:
        """The distinct operators (the second of a name counts apart), attributes and whole lines."""
        real = tuple([operator.index for operator in self.operators if not operator.is_wrapper])
        counts: dict[str, int] = {}
        names = []
        for name in map(self.names.__getitem__, real):
            counts[name] = counts.get(name, 0) + 1
            names.append(f"{name} {counts[name]}")
        return tuple(names), tuple(self.attributes(real)), tuple({self.texts[index] for index in real})


class StageShape(Struct, gc=False):
    id: int
    profile: StageProfile
    name: str
    plan: PlanShape | None
    nodes: tuple[int, ...]  # its own operators in the plan

    @property
    def text(self) -> Hashable:
        """That of its operators, or else of the whole plan."""
        return self.plan and (tuple(map(self.plan.texts.__getitem__, self.nodes)) or self.plan.kind)

    @property
    def structural_key(self) -> Hashable:
        """None for a stage outside any plan."""
        if self.plan is None:
            return None
        return (self.nodes and self.plan.structure(self.nodes)) or (self.name, self.plan.whole_structure)

    @property
    def tokens(self) -> frozenset[str]:
        return self.plan.tokens(self.nodes or range(len(self.plan.texts))) if self.plan else frozenset()


class QueryShape(Struct, gc=False):
    plan: PlanShape | None
    call_site: str
    description: str


class Shaper:
    """Puts plans in normal form. A job repeats its plans, so each is worked out once."""

    def __init__(self, patterns: Patterns) -> None:
        self._plans: dict[int, PlanShape] = {}
        self._kinds: dict[tuple[str, ...], int] = {}
        self.text = cache(lambda text: normal_text(_ACCIDENTS.sub("", patterns.masked(text))))
        self._operator_name = cache(lambda name: normal_name(patterns.masked(name)))

    def plan(self, key: int, unpack: Callable[[], list[Operator]]) -> PlanShape:
        """`key` is the reader's, which plans share if they differ only in what changes from run to run."""
        if (plan := self._plans.get(key)) is None:
            operators = unpack()
            marked = tuple(marked_texts([operator.text or operator.name for operator in operators]))
            texts = tuple(map(self.text, marked))
            plan = self._plans[key] = PlanShape(
                operators,
                tuple([self._operator_name(operator.name) for operator in operators]),
                texts,
                marked,
                self._kinds.setdefault(texts, len(self._kinds)),
            )
        return plan


@lru_cache(maxsize=1024)
def call_site(stack: str) -> str:
    """The user's innermost frames. Those of libraries change with their versions and the JVM's warm-up."""
    return normal_name(" ".join(user_frames(stack)[:_USER_FRAMES]))


def jaccard(left: frozenset[str], right: frozenset[str]) -> float:
    shared = len(left & right)
    return shared / (len(left) + len(right) - shared) if shared else 0.0
