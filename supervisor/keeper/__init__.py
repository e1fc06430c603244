"""The processes that stay outside a seat's sandbox, from before the exec until the seat ends.

    loop        a fork of the hand-off, with built-in modules only: restores protections, and works after the exit
    standby     a sleeping copy of the loop, which takes over if that is killed
    service     one trio process, started on first need: the proxy, the seat's socket and the control socket
    requests    a process of the service's for each thing that the seat asks

The package may be upgraded while a seat runs. So the loop imports all that it needs at its start, and the service and
the requests are new Pythons, not forks. All of them judge by the `SeatState`, never by what the seat claims.
"""
