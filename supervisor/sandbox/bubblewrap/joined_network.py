"""A sandbox that shares a running seat's network, and so its loopback ports and its proxy."""

import os

from supervisor.base import kernel
from supervisor.sandbox.bubblewrap import mounts
from supervisor.sandbox.bubblewrap.entry import Entry

TYPE_CHECKING = False
if TYPE_CHECKING:
    from supervisor.base.plans import Spec


class InNetworkOf(Entry):
    def __init__(self, pid: int, spec: "Spec") -> None:
        self._network = os.open(f"/proc/{pid}/ns/net", os.O_RDONLY)
        super().__init__(spec)

    def start_bubblewrap(self) -> None:
        """Not yet: the keeper has to be forked outside the seat's namespaces."""

    def enter(self) -> list[int]:
        user, group = os.geteuid(), os.getegid()
        os.close(mounts.join_owner_of(self._network))
        kernel.call("setns", self._network, kernel.CLONE_NEWNET)
        # In the seat's outer user namespace we count as root, so make one in which we have our own ids again.
        maps = {"setgroups": "deny", "uid_map": f"{user} {os.geteuid()} 1", "gid_map": f"{group} {os.getegid()} 1"}
        kernel.call("unshare", kernel.CLONE_NEWUSER)
        for name, text in maps.items():
            with open(f"/proc/self/{name}", "w") as file:
                file.write(text)
        super().start_bubblewrap()
        return super().enter()
