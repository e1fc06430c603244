"""What a back end without mounts cannot give of the private home."""

from policies.sandbox.reach import Reach

NO_OVERLAYS = "installs in the home do not last and caches start empty"


def home_gaps(reach: Reach) -> list[str]:
    gaps = ["the home is read-only and caches start empty"] if reach.paths("home") else []
    if reach.paths("copied"):
        gaps.append("a secret that you add to a settings file while the seat runs can be read")
    if filtered := reach.paths("filtered"):
        gaps.append(f"settings that hold a secret cannot be read ({', '.join(path.name for path in filtered)})")
    if mixed := [path.name for path in reach.paths("write") if reach.rules[path].source not in (None, str(path))]:
        gaps.append(f"what the harness keeps of other projects' conversations is open ({', '.join(mixed)})")
    return gaps + build_gaps(reach)


def build_gaps(reach: Reach) -> list[str]:
    return ["a build cannot write in the workspace's ignored directories"] if reach.throwaway_in_workspace() else []
