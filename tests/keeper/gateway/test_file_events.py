"""The keepers of a seat's servers share one inotify instance."""

import os

import trio

from supervisor.base import kernel
from supervisor.keeper.gateway.file_events import FileEvents
from supervisor.keeper.restoration import Restorer

CREATE = 0x100


def test_each_keeper_hears_every_watch_and_one_that_falls_behind_goes_on_alone(machine):
    async def run():
        events = FileEvents()
        (instance, prompt), (same_instance, _) = descriptors = events.subscribe(), events.subscribe()
        assert kernel.call("inotify_add_watch", instance, bytes(machine.project), CREATE) == 1
        assert kernel.call("inotify_add_watch", same_instance, bytes(machine.home), CREATE) == 2
        async with trio.open_nursery() as nursery:
            nursery.start_soon(events.relay)
            for number in range(2000):
                machine.path(f"file-{number}").touch()
                await trio.lowlevel.wait_readable(prompt)
                assert f"file-{number}".encode() in os.read(prompt, 65536)
            nursery.cancel_scope.cancel()
        for descriptor in (instance, prompt):
            os.close(descriptor)
        return descriptors[1]

    seat = {"plan": {"sandbox": {"protections": []}}, "began_ns": 0, "file_events": trio.run(run)}
    restorer, restored = Restorer(seat, -1, None), []
    restorer.restore = lambda: restored.append(True)
    restorer.start()

    while not restored:
        (hear,) = restorer.handlers().values()
        hear()

    (own,) = restorer.handlers()
    assert os.readlink(f"/proc/self/fd/{own}") == "anon_inode:inotify"
    os.close(own)
