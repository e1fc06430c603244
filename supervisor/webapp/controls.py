"""The form control for each key, derived from the models that the command line validates with."""

import re
from dataclasses import dataclass, field, replace
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import BaseModel

from policies.config.schema import Item, WorkspaceConfig
from policies.config.team import Team
from policies.steps import STARTUP
from supervisor.webapp.wording import LONG, OFFERS, RARE, WORDS, Words

Widget = Literal["text", "long", "number", "choice", "flag", "lines", "group", "rows", "entries"]


@dataclass(frozen=True)
class Control:
    widget: Widget
    key: str = ""
    words: Words = field(default_factory=Words)
    required: bool = False
    rare: bool = False
    choices: tuple[str | bool, ...] = ()
    """A choice's values, or the keys that entries may have."""
    offers: str = ""
    """Which list of names a person can pick its entries from."""
    none_differs: bool = False
    """An empty list means something other than no list, as in "no role is allowed"."""
    children: tuple["Control", ...] = ()
    """A group's fields, or the one control that each row or entry has."""


@cache
def top_controls() -> dict[str, Control]:
    team = Control("group", "team", Words("Team"), children=_fields(Team))
    return {control.key: control for control in (*_fields(WorkspaceConfig), team)}


def _fields(model: type[BaseModel]) -> tuple[Control, ...]:
    controls = []
    for name, info in model.model_fields.items():
        key = info.alias or name
        if key == "consolidated" or (key == "locked" and model is not Item):
            continue
        place = f"{model.__name__}.{key}"
        words = WORDS.get(place, Words())
        control = replace(
            _control(info.annotation),
            key=key,
            words=words._replace(label=words.label or re.sub("([A-Z])", r" \1", key).capitalize()),
            required=info.is_required() and place not in RARE,
            rare=place in RARE,
            offers=OFFERS.get(place, ""),
        )
        if place in LONG:
            control = replace(control, widget="long")
        elif info.default is False:
            control = replace(control, widget="flag")
        elif place == "LaunchRules.steps":
            steps = tuple(step.name for step in STARTUP if step.step_class == "warn")
            step_class = replace(control.children[0], choices=("refuse", "warn"))
            control = replace(control, choices=steps, children=(step_class,))
        elif place == "ReachRules.allow":
            control = replace(control, none_differs=True)  # locked and empty, it forbids every grant
        controls.append(control)
    # Plain fields come before lists and groups, so that none seems to belong to the heading above it.
    order = {"flag": 1, "rows": 2, "entries": 2, "group": 3}
    return tuple(sorted(controls, key=lambda control: order.get(control.widget, 0)))


def _control(annotation: Any) -> Control:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return _control(arguments[0])
    if origin in (Union, UnionType):
        return replace(_control(arguments[0]), none_differs=NoneType in arguments)
    if origin is Literal or annotation is bool:
        return Control("choice", choices=arguments or (True, False))
    if origin is dict:
        return Control("entries", children=(replace(_control(arguments[1]), required=True),))
    if origin is tuple:
        member = _control(arguments[0])
        return Control("rows", children=(member,)) if member.widget == "group" else Control("lines")
    if issubclass(annotation, BaseModel):
        return Control("group", children=_fields(annotation))
    return Control("number" if annotation in (float, int) else "text")
