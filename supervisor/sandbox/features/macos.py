"""The places that only macOS has: the keychain, the user's directories under /var/folders, and Apple's caches."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from policies.sandbox.grants import KEYCHAINS
from policies.sandbox.reach import Rule
from policies.world import World
from supervisor.base import macos
from supervisor.sandbox.builder import ReachBuilder
from supervisor.sandbox.features.caches import CACHES
from supervisor.sandbox.features.feature import Confinement, Feature

# The same files as /Users and the rest, by another name.
_DATA_VOLUME = Path("/System/Volumes/Data")
_READ_BY_FRAMEWORKS = (
    ".CFUserTextEncoding",
    "Library/Preferences/.GlobalPreferences.plist",
    "Library/Preferences/com.apple.security.plist",
)
_AUTHORITIES = "/etc/ssl/cert.pem"


class MacPlaces(Feature):
    """It comes before the harnesses, since one that has its login in the keychain opens that again."""

    def apply(self, builder: ReachBuilder) -> None:
        # Unconfined programs run what they find in these, such as the tool that xcrun's cache names.
        for path in map(Path, macos.user_directories()):
            builder.rules[path] = Rule(path, "private", "each seat has its own", "--allow PATH")
        builder.rules[_DATA_VOLUME] = Rule(_DATA_VOLUME, "absent", "it is a second way to your home", "--sandbox off")
        for name in _READ_BY_FRAMEWORKS:
            builder.show(builder.home / name, "macOS's frameworks read it")
        if giver := builder.terms.allow.get("keyring"):
            builder.write(builder.home / KEYCHAINS, f"your keychain, granted by {giver}")
        else:
            builder.hide([builder.home / KEYCHAINS], "your keychain", "--allow keyring")

    def variables(self, world: World, confinement: Confinement) -> Mapping[str, str]:
        variables: dict[str, str] = {}
        if caches := confinement.caches:
            modules = str(caches / CACHES / "clang-modules")
            variables |= dict.fromkeys(("CLANG_MODULE_CACHE_PATH", "SWIFTPM_MODULECACHE_OVERRIDE"), modules)
            variables["xcrun_db"] = str(caches / ".xcrun_db")  # /usr/bin/git and its like find the real tool by it
        if confinement.reach.network is not None and not world.variable("SSL_CERT_FILE"):
            variables["SSL_CERT_FILE"] = _AUTHORITIES  # the system's own check of certificates is closed
        return variables

    def for_the_model(self, confinement: Confinement) -> Iterator[str]:
        yield (
            "Use $TMPDIR, since /tmp is closed. No other sandbox can start in this one, so give `swift` the flag "
            "--disable-sandbox, and `xcodebuild` a -derivedDataPath in the workspace. `ps` and `sudo` cannot run."
        )
