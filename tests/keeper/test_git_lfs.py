"""Git LFS's objects and locks, with no login inside."""

import pytest

from tests.keeper.test_git_broker import cloned, each_transport, outcomes, shell, succeed
from tests.rig.git_servers import GitServers
from tests.sandbox.probes import set_rules


@pytest.fixture
def servers(machine):
    with GitServers(machine) as started:
        started.create()
        yield started


@each_transport
def test_large_files_travel_both_ways(machine, servers, transport):
    cloned(machine, servers.url(transport))
    shell(machine, "git lfs install; git lfs track '*.bin'; git add .; git commit -qm Track")
    shell(machine, "git config lfs.locksverify true")
    servers.locks = None
    set_rules(machine, network={"allow": []})

    push, _, missing = outcomes(
        machine,
        [
            "seq 100000 >a.bin && git add a.bin && git commit -qm Large && git push",
            "rm -r a.bin .git/lfs/objects && git checkout a.bin",
            "seq 3 >/tmp/other && git lfs pointer --file=/tmp/other | git lfs smudge",
        ],
        "--allow=push",
    )

    assert push[0] == 0, push
    assert [each.read_text() for each in servers.lfs.iterdir()] == [machine.read("a.bin")]
    assert machine.read("a.bin").endswith("\n100000\n")
    assert missing[0] and "No such object" in missing[1]


def test_more_transfers_than_the_keeper_takes_at_once_all_end(machine, servers):
    cloned(machine, servers.url("https"))
    shell(machine, "git lfs install; git lfs track '*.bin'; for n in $(seq 45); do echo $n >$n.bin; done; git add .")
    shell(machine, "git commit -qm Many; git push -q; rm -r .git/lfs/objects")

    succeed(machine, "git -c lfs.concurrenttransfers=45 lfs fetch && git lfs fsck")


@each_transport
def test_a_seat_takes_and_releases_locks_and_pushes_over_nobody_elses(machine, servers, transport):
    cloned(machine, servers.url(transport))
    shell(machine, "git lfs install; git lfs track --lockable '*.bin'; git config --global lfs.locksverify true")
    shell(machine, "mkdir art; echo 1 | tee art/mine.bin theirs.bin; git add .; git commit -qm Art; git push -q")
    servers.locks["theirs.bin"] = "colleague"
    change = "chmod +w {0} && echo {0} >{0} && git commit -qam Change && git push".format

    listed, lacking = outcomes(machine, ["git lfs locks", "git lfs lock art/mine.bin"])
    *allowed, taken, forced, pushed = outcomes(
        machine,
        [
            "cd art && test ! -w mine.bin && git lfs lock mine.bin && git lfs locks --verify | grep '^O art/mine.bin'",
            f"{change('art/mine.bin')} && test -w art/mine.bin",
            "git lfs unlock art/mine.bin && test ! -w art/mine.bin",
            "git lfs lock theirs.bin",
            "git lfs unlock --force theirs.bin",
            change("theirs.bin"),
        ],
        "--allow=push",
    )

    assert listed[0] == 0 and "colleague" in listed[1] and "lacks the grant push" in lacking[1]
    assert [status for status, _ in allowed] == [0] * 3, allowed
    assert "colleague holds it" in taken[1] and "cannot force" in forced[1]
    assert pushed[0] and "theirs.bin - colleague" in pushed[1]
    assert servers.locks == {"theirs.bin": "colleague"}
    assert servers.git("rev-parse", "main") == shell(machine, "git rev-parse HEAD~")
    assert "127.0.0.1" not in machine.acompose("trust", "--yes").stdout + machine.read(".git/config")
