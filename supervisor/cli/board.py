"""The live board of `ps --watch`. Each key runs the command that a user would type, on the same terminal."""

import contextlib
import os
import signal
import subprocess
import sys
from typing import TYPE_CHECKING, ClassVar

from textual import on
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical, VerticalScroll
from textual.screen import ModalScreen
from textual.widgets import DataTable, Footer, Label, Static

from policies.errors import Failure
from policies.world import World
from supervisor.base.live_record import read_summary
from supervisor.base.record_lookup import title_of
from supervisor.cli.record_feed import REFRESH_SECONDS, RecordFeed
from supervisor.cli.seat_listing import HEADER, cells_of, details_of
from supervisor.config.panel import Form, plain_text

if TYPE_CHECKING:
    from supervisor.base.seat_record import SeatRecord

_COLORS = {"working": "cyan", "waiting": "bold yellow", "done": "green", "failed": "red", "over-limit": "red"}
_MOST_ROWS = 500
# What a seat is doing has to fit on a narrow screen, so these come after it.
_AFTER_THE_NEWS = ("TOKENS", "DENIED", "REPOSITORY")
_COLUMNS = (*(title for title in HEADER if title not in _AFTER_THE_NEWS), *_AFTER_THE_NEWS)
_NEWS_WIDTH = 60
_OURSELVES = "import sys; from supervisor.handoff import main; main('agent-compose', sys.argv[1:])"


class _Confirmation(ModalScreen[bool]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("y", "dismiss(True)"), Binding("n,escape", "dismiss(False)")]
    CSS = """
    _Confirmation { align: center middle; }
    _Confirmation > Vertical { width: 70%; height: auto; padding: 0 1; border: round $accent; background: $surface; }
    """

    def __init__(self, question: str) -> None:
        super().__init__()
        self._question = question

    def compose(self) -> ComposeResult:
        with Vertical():
            yield Static(plain_text(self._question, style="bold"))
            yield Label("y: yes    n: no")


class Board(App[None]):
    ENABLE_COMMAND_PALETTE = False
    AUTO_FOCUS = "DataTable"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("a", "attach", "Attach"),
        Binding("r", "answer", "Answer"),
        Binding("s", "stop", "Stop"),
        Binding("l", "land", "Land"),
        Binding("c", "changes", "Changes"),
        Binding("q,ctrl+c", "quit", "Quit"),
    ]
    CSS = """
    DataTable { height: 3fr; }
    VerticalScroll { height: 2fr; border-top: solid $accent; }
    """

    def __init__(self, world: World, feed: RecordFeed) -> None:
        super().__init__()
        self._world, self._feed = world, feed
        self._records: dict[str, SeatRecord] = {}
        self._cells: dict[str, tuple[str, ...]] = {}
        self._table: DataTable[object] = DataTable(cursor_type="row", cursor_foreground_priority="renderable")
        self._details, self._described = Static(), [""]

    def compose(self) -> ComposeResult:
        yield self._table
        yield VerticalScroll(self._details)
        yield Footer()

    def on_mount(self) -> None:
        for title in _COLUMNS:
            self._table.add_column(title, key=title, width=_NEWS_WIDTH if title == "LAST" else None)
        self._update()
        self.set_interval(REFRESH_SECONDS, self._update)

    def _update(self) -> None:
        """The newest seat is on top. The cursor stays on its seat, so that a key never reaches another."""
        chosen, records = self._chosen(), self._feed.records()[::-1]
        shown = [each for at, each in enumerate(records) if at < _MOST_ROWS or not each["is_settled"]]
        self._records = {record["launch_id"]: record for record in shown}
        if list(self._records) != list(self._cells):
            self._table.clear()
            self._cells = dict.fromkeys(self._records, ("",) * len(HEADER))
            for launch_id, blanks in self._cells.items():
                self._table.add_row(*blanks, key=launch_id)
            if chosen and chosen["launch_id"] in self._records:
                self._table.move_cursor(row=self._table.get_row_index(chosen["launch_id"]))
        for launch_id, record in self._records.items():
            before, self._cells[launch_id] = self._cells[launch_id], cells_of(self._world, record)
            for title, old, new in zip(HEADER, before, self._cells[launch_id], strict=True):
                if old != new:
                    text = plain_text(new, style=_COLORS.get(new, "") if title == "STATE" else "")
                    self._table.update_cell(launch_id, title, text, update_width=len(new) > len(old))
        self._describe()

    @on(DataTable.RowHighlighted)
    def _describe(self) -> None:
        record = self._chosen()
        lines = details_of(self._world, record) if record else ["No seat is running, and none has ended lately."]
        if lines != self._described:
            self._described = lines
            self._details.update(plain_text(*lines))

    def _chosen(self) -> "SeatRecord | None":
        records, row = list(self._records.values()), self._table.cursor_row
        return records[row] if 0 <= row < len(records) else None

    def _chosen_child(self) -> "SeatRecord | None":
        if (record := self._chosen()) and not record["name"]:
            self.notify("This seat is no dispatched child; use the terminal that started it.", severity="warning")
        return record if record and record["name"] else None

    @on(DataTable.RowSelected)
    def action_attach(self) -> None:
        if record := self._chosen_child():
            has_ended = record["ended"] is not None
            self._run_in_view(record, "logs" if has_ended else "attach", record["launch_id"], pauses=has_ended)

    def action_answer(self) -> None:
        """A request for a grant gets `allow`, a dialog gets the child's own screen, and otherwise a message is sent."""
        record = self._chosen()
        if record and (summary := read_summary(str(self._world.state), record["launch_id"])) and summary["waiting"]:
            self._run_in_view(record, "allow", "--seat", record["launch_id"])
        elif record and record["state"] == "waiting":
            self.action_attach()
        elif child := self._chosen_child():

            def send(text: str) -> None:
                _run_unseen(child, "send", child["launch_id"], "-", text=text)

            self.push_screen(Form(f"Send a message to {title_of(child)}", {"Message": ""}, send))

    def action_stop(self) -> None:
        if not (record := self._chosen()) or record["ended"] is not None:
            return

        def stop() -> None:
            try:
                _run_unseen(record, "stop", record["launch_id"])
            except Failure as failure:
                self.notify(str(failure), severity="error", markup=False)

        def answered(is_sure: bool | None) -> None:
            if is_sure:
                self.run_worker(stop, thread=True)

        self.push_screen(_Confirmation(f"Stop {title_of(record)}?"), answered)

    def action_land(self) -> None:
        if record := self._chosen_child():
            self._run_in_view(record, "land", "--", record["name"] or "")

    def action_changes(self) -> None:
        if record := self._chosen():
            self._run_in_view(record, "changes", record["launch_id"])

    def _run_in_view(self, record: "SeatRecord", *words: str, pauses: bool = True) -> None:
        with self.suspend():
            earlier = signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is for the command
            try:
                if subprocess.run(_command(words), cwd=_directory(record), check=False).returncode or pauses:
                    with contextlib.suppress(EOFError):
                        input("\nPress Enter to go back to the board.")
            finally:
                signal.signal(signal.SIGINT, earlier)


def _run_unseen(record: "SeatRecord", *words: str, text: str = "") -> None:
    done = subprocess.run(
        _command(words), cwd=_directory(record), input=text.encode(), capture_output=True, check=False
    )
    if done.returncode:
        raise Failure(done.stderr.decode(errors="replace").strip().removeprefix("agent-compose: "))


def _command(words: tuple[str, ...]) -> list[str]:
    return [sys.executable, "-I", "-c", _OURSELVES, *words]


def _directory(record: "SeatRecord") -> str:
    """Not the worktree, which `land` removes. Where the repository is gone, the command says so."""
    return record["repository"] if os.path.isdir(record["repository"]) else "/"
