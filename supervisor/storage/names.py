"""Short names for values, the same in every version, since stored files and homes are found by them."""

from supervisor.base.system import digest


def name_for(value: object) -> str:
    return digest(ascii(value).encode())
