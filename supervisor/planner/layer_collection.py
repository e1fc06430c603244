"""Measuring the layers and the files that seats saved, and keeping them to a budget."""

import contextlib
import os
import stat
import time
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from policies.errors import Failure, UsageError
from policies.formats.sizes import bytes_in
from policies.world import World
from supervisor.base.background_gc import BUDGET_VARIABLE
from supervisor.base.environment import LAUNCH_ID
from supervisor.base.locks import Lock
from supervisor.base.safe_paths import ParentOf, open_directory
from supervisor.base.system import ABSENT, remove_tree
from supervisor.base.tree_walk import walk
from supervisor.sandbox import layer_merging, layers, saved_files

DEFAULT_BUDGET = "10G"
_DAY = 86_400
# A launch that is younger than this may not have reached its exec, so no process shows that it runs.
STARTING_SECONDS = 600
# Unasked, spare what belongs to a checkout that may only have been moved for a while.
UNASKED_GONE_SECONDS = 14 * _DAY


def budget_from(
    world: World,
    given: str | None = None,
    flag: str = "--budget",
    variable: str = BUDGET_VARIABLE,
    default: str = DEFAULT_BUDGET,
) -> int:
    text = given if given is not None else world.variable(variable) or default
    if (count := bytes_in(text)) is not None:
        return count
    source = variable if given is None else flag
    raise UsageError(f"{source} is {text!r}, which is no size; write one such as 500M or 20G")


@dataclass
class Usage:
    """The disk space of some trees."""

    paths: list[Path]
    changed: float = 0
    unshared: int = 0
    linked: dict[int, int] = field(default_factory=dict)
    """The size of each file that has several names, by its inode."""

    @property
    def size(self) -> int:
        return total([self])


def total(usages: Iterable[Usage]) -> int:
    size, linked = 0, {}
    for usage in usages:
        size += usage.unshared
        linked.update(usage.linked)
    return size + sum(linked.values())


def measure(paths: Iterable[Path], open_up: bool = False) -> Usage:
    usage = Usage(list(paths))
    for path in usage.paths:
        with contextlib.suppress(*ABSENT, PermissionError):
            _count(usage, path.lstat())
            if not path.is_symlink():
                for _, _, status in walk(str(path), open_up=open_up):
                    _count(usage, status)
    return usage


def _count(usage: Usage, status: os.stat_result) -> None:
    usage.changed = max(usage.changed, status.st_mtime)
    if status.st_nlink > 1 and stat.S_ISREG(status.st_mode):
        usage.linked[status.st_ino] = status.st_blocks * 512
    else:
        usage.unshared += status.st_blocks * 512


class Layer(NamedTuple):
    path: Path
    repository: str
    last_used: float
    is_in_use: bool
    caches: Usage
    saved: Usage
    unmerged: Usage
    """What running seats have written."""

    @property
    def server(self) -> str:
        """Empty for the seats' own layer."""
        return self.path.name.partition(layers.SERVER_MARK)[2].rpartition("-")[0]

    @property
    def size(self) -> int:
        return total((self.caches, self.saved, self.unmerged))


class LayerTotals(NamedTuple):
    layers: list[Layer]
    """As they are afterwards, the most recently used first."""
    saved: list[Usage]
    """The directory of each ended seat that saved something."""

    @property
    def size(self) -> int:
        return total(
            [*self.saved, *(part for each in self.layers for part in (each.caches, each.saved, each.unmerged))]
        )


class LayerCollection:
    def __init__(self, world: World, environments: Sequence[Mapping[str, str]], dry_run: bool) -> None:
        """`environments` are those of the running processes."""
        self._state = world.resolve(world.state)
        self._home = world.resolve(world.home)
        self._environments = environments
        self._dry_run = dry_run
        self.removed: list[Path] = []
        self.rescued: list[Path] = []
        """Where the plain files of each dropped layer are now."""

    def run(self, budget: int, unasked: bool) -> LayerTotals:
        found = []
        for path in self._paths():
            self._finish_for_killed_seats(path)
            if not (self._is_gone(path, unasked) and self._drop(path)):
                found.append(self._measured(path))
        found.sort(key=lambda layer: layer.last_used, reverse=True)
        totals = LayerTotals(found, list(self._saved_by_ended_seats()))
        self._trim_caches(totals, budget)
        self._trim_saved_files(totals, budget)
        return totals

    def drop(self, layer: Path) -> None:
        """Drop a repository's layer, and those of its MCP servers."""
        for path in (each for each in self._paths() if each.name.partition(layers.SERVER_MARK)[0] == layer.name):
            self._finish_for_killed_seats(path)
            if not self._drop(path):
                raise Failure(f"a seat is using {path}; end it first (`acompose ps` lists it)")

    def _paths(self) -> list[Path]:
        directories = (path for path in self._state.glob("layers/*") if path.is_dir())
        return sorted({path.with_name(path.name.removesuffix(layers.CACHES_SUFFIX)) for path in directories})

    def _finish_for_killed_seats(self, path: Path) -> None:
        if self._dry_run:
            return
        with contextlib.suppress(OSError):  # on a full disk, trimming makes room for the next try
            layer_merging.bring_up_to_date(str(path))
        layer_merging.sweep(str(path))
        known = layers.seats_in(str(path))
        for left in (*path.glob("seats/*"), *path.glob(f"{layers.REPOSITORY}.*")):
            if str(left) not in known and age_of(left) > STARTING_SECONDS:
                remove_tree(left)

    def _is_in_use(self, path: Path) -> bool:
        caches = f"{path}{layers.CACHES_SUFFIX}/"
        return any(map(layers.is_running, layers.seats_in(str(path)).values())) or any(
            value.startswith(caches) for env in self._environments for value in env.values()
        )

    def _is_gone(self, path: Path, unasked: bool) -> bool:
        repository, disk = layers.repository_of(str(path))
        if not repository or os.path.lexists(repository):
            return False
        return not unasked or (os.path.ismount(disk) and age_of(path / layers.REPOSITORY) > UNASKED_GONE_SECONDS)

    def _contents(self, path: Path) -> tuple[list[Path], list[Path]]:
        """The caches, which are all that tools keep, and the plain files at the top of the home."""
        caches, place = sorted(Path(f"{path}{layers.CACHES_SUFFIX}").glob("*")), path / "root"
        for name in self._home.parts[1:]:
            caches += [place / each for each in layers.names_in(str(place)) if each != name]
            place /= name
            if place.is_symlink():
                return [*caches, place], []
        plain = saved_files.plain_names(str(place))
        caches += [place / name for name in sorted(layers.names_in(str(place))) if name not in plain]
        return caches, [place / name for name in plain]

    def _measured(self, path: Path) -> Layer:
        is_in_use = self._is_in_use(path)
        caches, saved = (measure(paths, open_up=not (is_in_use or self._dry_run)) for paths in self._contents(path))
        unmerged = measure([*path.glob("seats/*"), *path.glob("discarded/*"), *path.glob(f"{layers.NEXT}*")])
        record = path / layers.REPOSITORY
        last_used = time.time() - (0 if is_in_use else age_of(record if record.exists() else path))
        return Layer(path, layers.repository_of(str(path))[0], last_used, is_in_use, caches, saved, unmerged)

    def _saved_by_ended_seats(self) -> Iterator[Usage]:
        """Also removes what has expired, and what a killed keeper left that is not a saved file."""
        running = {env.get(LAUNCH_ID) for env in self._environments}
        running.update(Path(seat).name for path in self._paths() for seat in layers.seats_in(str(path)))
        for path in sorted(self._state.glob("seats/*")):
            if path.name in running:
                continue
            usage, is_old_enough = measure([path]), age_of(path) > STARTING_SECONDS
            if is_old_enough and not self._dry_run and saved_files.tidy(str(path), str(self._home)):
                usage = measure([path])
            is_saved = any(saved_files.saved_in(str(path), str(self._home)))
            if is_saved and time.time() - usage.changed < saved_files.KEPT_DAYS * _DAY:
                yield usage
            elif is_old_enough:
                self._remove(path)

    def _trim_caches(self, totals: LayerTotals, budget: int) -> None:
        for at, layer in reversed(list(enumerate(totals.layers))):
            if layer.caches.paths and totals.size > budget and self._take_from(layer.path, layer.caches.paths):
                totals.layers[at] = layer._replace(caches=Usage([]))

    def _trim_saved_files(self, totals: LayerTotals, budget: int) -> None:
        """Only when they alone exceed the budget: a running seat's large cache must not cost anyone a report."""
        dated = [(usage.changed, usage, None) for usage in totals.saved]
        in_layers = [(layer.last_used, layer.saved, layer) for layer in totals.layers if layer.saved.paths]
        for _, usage, layer in sorted([*dated, *in_layers], key=lambda item: item[0]):
            if total([*totals.saved, *(each.saved for each in totals.layers if not each.is_in_use)]) <= budget:
                return
            if not layer:
                self._remove(usage.paths[0])
                totals.saved.remove(usage)
            elif self._take_from(layer.path, usage.paths):
                totals.layers[totals.layers.index(layer)] = layer._replace(saved=Usage([]))

    @contextlib.contextmanager
    def _holding(self, layer: Path) -> Iterator[bool]:
        """Yields whether no seat uses the layer. Launches wait meanwhile, so the caller does no more than rename."""
        if self._dry_run:
            yield not self._is_in_use(layer)
            return
        (layer / "seats").mkdir(0o700, parents=True, exist_ok=True)
        with Lock(layer / "seats", is_directory=True), Lock(layer, is_directory=True):
            yield not self._is_in_use(layer)
        layer_merging.sweep(str(layer))

    def _take_from(self, layer: Path, paths: Collection[Path]) -> bool:
        with self._holding(layer) as is_idle:
            if is_idle:
                self.removed += paths
                self._discard(layer, paths)
            return is_idle

    def _discard(self, layer: Path, paths: Collection[Path]) -> None:
        for path in () if self._dry_run else paths:
            with (
                contextlib.suppress(*ABSENT),
                ParentOf(str(path.relative_to(layer.parent)), str(layer.parent)) as (directory, name),
            ):
                layer_merging.discard(str(layer), name, directory)

    def _drop(self, layer: Path) -> bool:
        """Remove a whole layer. Its plain files join the saved ones, as if a seat of its name had saved them."""
        caches = Path(f"{layer}{layers.CACHES_SUFFIX}")
        with self._holding(layer) as is_idle:
            if not is_idle or (layers.seats_in(str(layer)) and not self._dry_run):
                return False
            self.removed.append(layer)
            if self._dry_run:
                return True
            if plain := self._contents(layer)[1]:
                kept = self._state / "seats" / f"{layer.name}-{time.strftime('%Y%m%dT%H%M%S')}"
                kept.mkdir(0o700, parents=True, exist_ok=True)
                os.close(open_directory(str(self._home.parent), str(kept), create=True))
                self._discard(layer, self._contents(layer)[0])
                plain[0].parent.rename(f"{kept}{self._home}")
                self.rescued.append(Path(f"{kept}{self._home}"))
            ledgers = (caches.with_name(f"{caches.name}{suffix}") for suffix in (".json", ".lock"))
            self._discard(layer, list(layer.glob(f"{layers.NEXT}*")))
            self._discard(layer, [layer / "root", layer / layers.INSTALLS, layer / layers.REPOSITORY, caches, *ledgers])
        with self._holding(layer), contextlib.suppress(OSError):  # a seat has started since
            for path in (layer / "discarded", layer / "seats", layer):
                if path.exists():
                    path.rmdir()
        return True

    def _remove(self, path: Path) -> None:
        self.removed.append(path)
        if not self._dry_run:
            remove_tree(path)


def age_of(path: Path) -> float:
    try:
        return time.time() - path.lstat().st_mtime
    except FileNotFoundError:
        return 0
