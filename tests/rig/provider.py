"""A team's provider checkout, with a host config and a request that both use it."""

from pathlib import Path

PROVIDER = Path("~/projects/acme/kit")
SKILLS = PROVIDER / ".agents/skills"
HOST_CONFIG = "~/.agent-compose/agent-compose.yaml"
REQUEST = "~/projects/acme/request.kdl"


def write_request(machine, role="engineer", extra=""):
    source = 'source "kit" root="kit" required=#true'
    return machine.write(REQUEST, f'compose {{\n role "{role}"\n delivery "native-skills"\n {source}\n {extra}\n}}\n')


def with_provider(machine, skills=2):
    for number in range(skills):
        machine.skill(SKILLS, f"skill-{number}", f"Step {number}.\n" * 40)
    machine.write(PROVIDER / "AGENTS.md", "# Kit\n\nWork with care.\n")
    machine.write(PROVIDER / ".agents/roles.kdl", "roles {\n    role engineer\n}\n")
    machine.run("git", "init", "--quiet", cwd=machine.path(PROVIDER))
    machine.run("git", "commit", "--quiet", "--allow-empty", "--message", "Start", cwd=machine.path(PROVIDER))
    machine.write(HOST_CONFIG, "operating_context: [acme/kit]\n")
    write_request(machine)


def refresh(machine, *command, layout="claude"):
    """The arguments that refresh the request and then run `command`."""
    return ("compose", machine.path(REQUEST), "--layout", layout, "--", *command)
