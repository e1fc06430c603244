"""The process that stays outside a seat's sandbox, from before the exec until the seat ends.

It is a fork of the hand-off, so while idle it imports only built-in modules. Whatever needs more (the proxy, a seat's
`requests`) runs in a child of its own. It judges every request by its `ward.SeatState`, never by what the seat claims.
If it is killed, its `standby` takes over.
"""
