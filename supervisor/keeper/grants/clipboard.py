"""The image on the user's clipboard."""

from policies.errors import Failure
from supervisor.keeper.grants.outside import output_of
from supervisor.keeper.holdings import Holdings

_PNG = b"\x89PNG\r\n\x1a\n"
_READERS = {
    "WAYLAND_DISPLAY": ("wl-paste", "--type", "image/png"),
    "DISPLAY": ("xclip", "-selection", "clipboard", "-t", "image/png", "-o"),
}


async def image(holdings: Holdings) -> bytes:
    """The PNG image. Its first bytes are checked, since some programs give their text whatever type is asked for."""
    failure = Failure("the clipboard holds no PNG image")
    missing = []
    readers = [command for variable, command in _READERS.items() if holdings.seat["env"].get(variable)]
    for command in readers:
        try:
            if (data := await output_of(holdings, *command)) and data.startswith(_PNG):
                return data
        except Failure as error:
            missing.append(error)
    raise missing[0] if missing and len(missing) == len(readers) else failure
