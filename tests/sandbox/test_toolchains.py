"""Real toolchains do in a seat what they do outside, from the user's caches, and leave the real home as it was."""

import pytest

from tests.rig.comparison import IGNORED, files_in_home, same_as_bare
from tests.rig.toolchains import TOOLCHAINS, Registry

# What a tool writes in the home is the user's outside and the layer's in a seat.
CACHES = ("~/.*", "~/go")
COMMIT = "git add .; git commit -qm Work"


@pytest.fixture
def registry(machine):
    with Registry(machine.root / "registry") as running:
        yield running


@pytest.fixture
def tool(request, machine, registry, install):
    """A committed project that depends on `one`, which is in the user's caches."""
    install("node", "npm")
    made = TOOLCHAINS[request.param](machine, registry)
    for path in made.needs:
        if not path.exists():
            pytest.skip(f"{path} is not installed; .ci/run installs it")
    assert bare(machine, f"NAME=one; {made.add}; {COMMIT}; {made.test}") == ["one"]
    return made


def bare(machine, script, **options):
    return machine.run("sh", "-ec", script, **options).stdout.split()


def seat(machine, script, *flags, role="engineer", **options):
    """What the script prints. It must leave the real home, but for the checkouts, byte for byte as it was."""
    checkouts = (*IGNORED, "~/project", "~/linked")
    before = files_in_home(machine, checkouts)
    done = machine.acompose(*flags, role, "shell", "-ec", script, **options)
    machine.ended()
    assert files_in_home(machine, checkouts) == before
    return done.stdout.split()


@pytest.mark.parametrize("tool", TOOLCHAINS, indirect=True)
def test_a_toolchain_works_as_outside_and_each_side_carries_on_from_the_other(machine, registry, tool):
    work = f"{tool.install}; {tool.test}"
    bare(machine, "git clean -qxdff")
    registry.requests.clear()

    # From the user's caches.
    done = same_as_bare(machine, f"set -e; {work}", ignore=(*CACHES, *tool.varying))
    assert (done.stdout.split()[-1], registry.requests) == ("one", [])

    # The seat goes on from what the user installed, and fetches more.
    bare(machine, f"git clean -qxdff; {tool.install}")
    assert seat(machine, f"NAME=two; {tool.add}; {COMMIT}; {tool.test}") == ["one", "two"]
    assert registry.requests

    # That serves another role in another worktree.
    registry.requests.clear()
    bare(machine, "git worktree add -q ../linked")
    assert seat(machine, work, role="operator", cwd=machine.path("~/linked"))[-2:] == ["one", "two"]
    assert registry.requests == []

    # The user goes on from what the seat installed.
    assert bare(machine, work)[-2:] == ["one", "two"]


@pytest.mark.parametrize("tool", ["npm", "pnpm", "uv", "pip", "go", "cargo"], indirect=True)
def test_a_global_install_lasts_for_the_repositorys_seats(machine, tool):
    """The kernel cannot rename a directory of the layer's or the user's, which an update or a clean-up may try."""
    seat(machine, tool.install_globally)

    assert seat(machine, f"hello; {tool.install_globally}; hello", role="operator") == ["hello", "hello"]
    bare(machine, "! command -v hello")

    bare(machine, tool.install_globally)
    assert seat(machine, f"hello; {tool.install_globally}; {tool.clean_cache}; hello") == ["hello", "hello"]


@pytest.mark.parametrize("tool", ["npm", "cargo"], indirect=True)
def test_under_landlock_a_tool_fetches_from_the_users_registry_into_the_repositorys_caches(machine, registry, tool):
    landlock = ("--sandbox", "landlock")
    work = f"{tool.install}; {tool.test}"
    assert seat(machine, f"NAME=two; {tool.add}; {COMMIT}; {work}", *landlock) == ["one", "two"]
    bare(machine, "git worktree add -q ../linked")
    registry.requests.clear()

    assert seat(machine, work, *landlock, role="operator", cwd=machine.path("~/linked")) == ["one", "two"]
    assert registry.requests == []


def test_a_caches_index_gives_way_to_the_users_later_one_with_its_log(machine):
    """A log that is applied to another database corrupts it."""
    index = "~/.local/share/pnpm/store/v11/index.db"
    machine.write(index, "old ")
    seat(machine, f"printf seats >{index}-wal")
    assert seat(machine, f"cat {index} {index}-wal") == ["old", "seats"]

    machine.write(index, "new ")

    assert seat(machine, f"cat {index} {index}-wal || true") == ["new"]
