"""The terminal panel of `config edit`."""

import json
from collections.abc import Callable
from typing import Any, ClassVar

from rich.text import Text
from textual import on
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.screen import ModalScreen
from textual.widgets import DataTable, Footer, Input, Label, Static

from policies.config.edits import Change, add_item, set_typed, set_value
from policies.config.explanation import as_text, explanation_lines, from_text
from policies.config.layers import Scope
from policies.config.resolver import Claim, Provenance, holds_items, joins
from policies.errors import Failure, cause_of
from policies.world import World, abbreviate
from supervisor.base.terminal import printable
from supervisor.config.files import config_files, resolved_config
from supervisor.config.policy import launch_policy
from supervisor.config.writes import edit_scope

_WRITABLE: tuple[Scope, ...] = ("workspace", "repo", "user")


def plain_text(*lines: str, style: str = "") -> Text:
    """Users' text, which must not be read as markup or as terminal controls."""
    return Text("\n".join(map(printable, lines)), style=style)


class Form(ModalScreen[None]):
    """Some fields. It stays open, with what was typed, until `submit` succeeds or Escape is pressed."""

    AUTO_FOCUS = "Input"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "dismiss", "Cancel")]
    CSS = """
    Form { align: center middle; }
    Form > Vertical { width: 90%; height: auto; padding: 0 1; border: round $accent; background: $surface; }
    #problem { color: $text-error; }
    """

    def __init__(self, heading: str, fields: dict[str, str], submit: Callable[..., None]) -> None:
        super().__init__()
        self.heading, self.fields, self.submit = heading, fields, submit

    def compose(self) -> ComposeResult:
        with Vertical():
            yield Static(plain_text(self.heading, style="bold"))
            for name, value in self.fields.items():
                yield Label(name)
                yield Input(value)
            yield Static(id="problem")
            yield Label("Enter: go on    Esc: cancel")

    @on(Input.Submitted)
    def _go_on(self, event: Input.Submitted) -> None:
        event.stop()
        inputs = list(self.query(Input))
        if event.input is not inputs[-1]:
            self.focus_next()
            return
        try:
            self.submit(*(each.value for each in inputs))
        except (Failure, OSError) as error:
            self.query_one("#problem", Static).update(plain_text(cause_of(error)))
        else:
            self.dismiss()


class Panel(App[None]):
    ENABLE_COMMAND_PALETTE = False
    AUTO_FOCUS = "DataTable"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("slash", "search", "Search"),
        Binding("e", "edit", "Edit"),
        Binding("n", "new", "New value"),
        Binding("a", "add", "Add rule"),
        Binding("d", "delete", "Delete"),
        Binding("s", "scope", "Scope"),
        Binding("q", "quit", "Quit"),
        Binding("escape", "browse", show=False),
    ]
    CSS = """
    #target { padding: 0 1; background: $primary; color: $text; }
    DataTable { height: 1fr; }
    #detail { height: 7; padding: 0 1; border-top: solid $accent; }
    #status { padding: 0 1; color: $text-warning; }
    """

    def __init__(self, world: World, scope: Scope) -> None:
        super().__init__()
        self.world, self.scope = world, scope
        self.resolution = resolved_config(world)
        self.shown: list[Provenance] = []
        self.table: DataTable[Text] = DataTable(cursor_type="row")
        self.search = Input(placeholder="/ searches paths, values, scopes and locks", compact=True)
        self.target, self.detail, self.status = Static(id="target"), Static(id="detail"), Static(id="status")

    def compose(self) -> ComposeResult:
        yield from (self.target, self.search, self.table, self.detail, self.status, Footer())

    def on_mount(self) -> None:
        # Scope and lock come before the value, which may be wider than the terminal.
        self.table.add_columns("Path", "Scope", "Lock", "Value")
        self._show_target()
        self._fill()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action == "quit" or not isinstance(self.screen, Form)

    @property
    def selected(self) -> Provenance | None:
        return self.shown[self.table.cursor_row] if self.table.cursor_row < len(self.shown) else None

    @on(Input.Changed)
    def _filter(self, event: Input.Changed) -> None:
        if event.input is self.search:
            self._fill()

    @on(DataTable.RowHighlighted)
    def _show_detail(self) -> None:
        empty = "Nothing matches." if self.search.value else "Nothing is set yet. Press n or a."
        self.detail.update(plain_text(*explanation_lines(self.selected)) if self.selected else empty)

    def action_search(self) -> None:
        self.search.focus()

    @on(Input.Submitted)
    def action_browse(self) -> None:
        self.table.focus()

    def action_scope(self) -> None:
        self.scope = _WRITABLE[(_WRITABLE.index(self.scope) + 1) % len(_WRITABLE)]
        self._show_target()

    @on(DataTable.RowSelected)
    def action_edit(self) -> None:
        if not (winner := self._unlocked()):
            return
        dotted, scope = ".".join(winner.path), self.scope
        if holds_items(winner.path[:-1]):
            fields, submit = {"Text": winner.value.get("text") or ""}, self._put_item(winner.path[1], winner.value)
        elif joins(winner.path[:-1]):
            self.status.update("Entries of this list add up over scopes: press d to delete one, or n to set the list.")
            return
        else:
            fields = {"Value (JSON, or plain text)": _editable(winner.value)}

            def submit(text: str) -> None:
                self._write(lambda document: set_typed(document, scope, dotted, text))

        self.push_screen(Form(f"Set {dotted} in the {scope} scope", fields, submit))

    def action_new(self) -> None:
        def submit(dotted: str, text: str) -> None:
            self._write(lambda document: set_typed(document, self.scope, dotted.strip(), text))

        fields = {"Path, such as vcs.branch.convention": "", "Value (JSON, or plain text)": ""}
        self.push_screen(Form(f"Set a value in the {self.scope} scope", fields, submit))

    def action_add(self) -> None:
        def submit(language: str, text: str, hard: str) -> None:
            item = {"kind": "rule", "text": text, "origin": "manual"}
            enforced = {"enforced": True} if hard.strip().lower() in ("y", "yes") else {}
            self._put_item(language.strip() or "general", item | enforced)(text)

        fields = {"Language": "general", "Text": "", "Hard rule? (y/n)": "n"}
        self.push_screen(Form(f"Add a rule in the {self.scope} scope", fields, submit))

    def action_delete(self) -> None:
        if not self.selected:
            return
        winner = self.selected.winner
        dotted = ".".join(winner.path)
        if all(claim.layer.scope != self.scope for claim in (winner, *self.selected.shadowed)):
            self.status.update(
                plain_text(f"{dotted} is {winner.lock or 'set'} by {winner.layer.label}, not in this scope.")
            )
            return

        def submit(answer: str) -> None:
            if answer.strip().lower() in ("y", "yes"):
                self._write(lambda document: set_value(document, dotted, None))

        self.push_screen(Form(f"Delete {dotted} from the {self.scope} scope", {"Delete it? (y/n)": ""}, submit))

    def _unlocked(self) -> Claim | None:
        """The selected value, unless another file locks it."""
        if self.selected and self.selected.winner.lock and self.selected.winner.layer.scope != self.scope:
            self.status.update(plain_text(f"{'.'.join(self.selected.winner.path)} is {self.selected.reason}."))
            return None
        return self.selected.winner if self.selected else None

    def _put_item(self, language: str, item: dict[str, Any]) -> Callable[[str], None]:
        layers = self.resolution.layers
        return lambda text: self._write(lambda document: add_item(layers, document, language, item | {"text": text}))

    def _write(self, change: Change) -> None:
        written = edit_scope(self.world, self.scope, change)
        self.resolution = resolved_config(self.world)
        saved = f"Saved {abbreviate(self.world, written.path)}" if written.changed else "Nothing changed"
        self.status.update(plain_text(saved, *written.notices, *launch_policy(self.world, remember=False).notices))
        self._fill()

    def _show_target(self) -> None:
        path = abbreviate(self.world, config_files(self.world).of(self.scope).path)
        self.target.update(plain_text(f"Writing to the {self.scope} scope: {path}"))

    def _fill(self) -> None:
        row, words = self.table.cursor_row, self.search.value.lower().split()
        self.table.clear()
        self.shown = []
        for path, provenance in self.resolution.leaves.items():
            winner = provenance.winner
            if path[0] in ("consolidated", "version"):
                continue
            value = winner.value.get("text") or winner.value["doc"] if holds_items(path[:-1]) else as_text(winner.value)
            cells = (".".join(path), winner.layer.scope, winner.lock or "", value)
            if all(word in " ".join(cells).lower() for word in words):
                self.shown.append(provenance)
                self.table.add_row(
                    plain_text(_shortened(cells[0])), *map(plain_text, cells[1:3]), plain_text(value[:200])
                )
        self.table.move_cursor(row=row)
        self._show_detail()


def _shortened(path: str) -> str:
    return path if len(path) <= 40 else f"{path[:39]}…"


def _editable(value: Any) -> str:
    """One line that reads back as `value`."""
    plain = isinstance(value, str) and value.isprintable() and from_text(value) == value
    return value if plain else json.dumps(value, ensure_ascii=False)
