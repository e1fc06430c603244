"""An empty repository that has only the user's own settings, and one remote. The user's programs run in it."""

import contextlib
import os
import re
import shutil
import subprocess
import tempfile
import threading
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from policies.errors import Failure
from policies.git_access.remotes import Remote, Settings, config_text, last
from policies.git_access.urls import Url, parse_url, ssh_command
from supervisor.base import seats_remotes
from supervisor.base.environment import home_of, state_of
from supervisor.base.secrets import without_logins
from supervisor.base.system import write_all
from supervisor.base.users_programs import environment_outside, leads_into

_GITS_VARIABLES_KEPT = re.compile(r"GIT_(SSH|SSH_COMMAND|ASKPASS|EXEC_PATH|(SSL|PROXY|HTTP)_\w+)")
_WITHOUT_PROMPTS = {"GIT_TERMINAL_PROMPT": "0", "GPG_TTY": os.devnull}
_WITHOUT_OTHER_SETTINGS = {"GIT_CONFIG_NOSYSTEM": "1", "GIT_CONFIG_GLOBAL": os.devnull}
_APPLIED_ALREADY = ("url.", "remote.", "submodule.", "protocol.")
# A helper that stays behind, such as ssh's ControlPersist master, may keep stderr open.
_LAST_WORDS_SECONDS = 0.5
_MAX_SAID_BYTES = 2000


class Scratch:
    def __init__(
        self,
        cleanup: contextlib.ExitStack,
        env: Mapping[str, str],
        places: Sequence[str],
        settings: Settings,
        remote: Remote | None,
        stderr: int,
    ) -> None:
        """`places` are those that seats write. What the programs say goes to `stderr`, less any password."""
        self._cleanup = cleanup
        self._places = places
        self.settings = settings
        self.home = home_of(dict(env))
        folder = seats_remotes.folder_in(state_of(dict(env)))
        self.path = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="scratch-", dir=folder)))
        outside = environment_outside(env, places)
        self.env = {name: value for name, value in outside.items() if _is_kept(name)}
        self.env |= _WITHOUT_PROMPTS | _WITHOUT_OTHER_SETTINGS | {"PWD": str(self.path)}
        self.said = b""
        self._stderr, self._relay = self._relay_to(stderr)
        cleanup.callback(self.finish_speaking)
        self.url = self._make_repository(remote) if remote else ""

    @property
    def remote(self) -> Url:
        url = parse_url(self.url)
        assert url, "only network remotes are recorded"
        return url

    def _make_repository(self, remote: Remote) -> str:
        """Returns the URL less its password, since a seat can read command lines."""
        url = without_logins(remote["url"])
        settings = [each for each in self.settings if not each[0].startswith(_APPLIED_ALREADY)]
        settings += [*remote["settings"], ["remote.origin.url", url], ["protocol.version", "2"]]
        if url != remote["url"]:
            (self.path / "login").write_text(_as_credential(remote["url"], url))
            # For this URL alone, and no helper of the user's is told to store it.
            scope = f"credential.{'/'.join(url.split('/')[:3])}.helper"
            settings += [[scope, ""], [scope, '!f() { [ "$1" != get ] || cat login; }; f']]
        for name in ("objects", "refs"):
            (self.path / ".git" / name).mkdir(parents=True)
        (self.path / ".git/HEAD").write_text("ref: refs/heads/main\n")
        (self.path / ".git/config").write_bytes(os.fsencode(config_text(settings)))
        self.refuse_if_seats(("core.sshcommand",) if url[:4] != "http" else ("credential.", "http.", "core.askpass"))
        return url

    def refuse_if_seats(self, keys: tuple[str, ...]) -> None:
        """Refuse if one of these settings names a file or a program that a seat can change."""
        for key, value in self.settings:
            for word in re.findall(r"""[^\s"'=!;]+""", value) if key.startswith(keys) else ():
                self._refuse_seats_program(word, without_logins(key))
                self._refuse_seats_program(f"git-credential-{word}", without_logins(key))

    def _refuse_seats_program(self, word: str, needed_by: str) -> None:
        path = re.sub(r"^(~|\$HOME|\$\{HOME\})(?=/)", lambda _: self.home, word)
        if leads_into(shutil.which(path, path=self.env.get("PATH")) or path, self._places):
            raise Failure(f"{needed_by} uses {word}, which a seat can change; the user has to move it elsewhere")

    def start(self, command: Sequence[str], env: Mapping[str, str] = {}, **streams: Any) -> "subprocess.Popen[bytes]":
        """Start one of the user's programs. It is waited for before the repository goes."""
        self._refuse_seats_program(command[0], "the keeper")
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": self._stderr} | streams
        try:
            process = subprocess.Popen(command, cwd=self.path, env={**self.env, **env}, **streams)
        except FileNotFoundError:
            raise Failure(f"{command[0]} is not on the user's PATH; install it, and start a new seat") from None
        self._cleanup.callback(_end, process)
        return process

    def ssh(self, service: str, protocol: str, **streams: Any) -> "subprocess.Popen[bytes]":
        """Run git's service on the server, as git does."""
        url = self.remote
        users = self.env.get("GIT_SSH_COMMAND") or last(self.settings, "core.sshcommand")
        command = ssh_command(users, self.env.get("GIT_SSH"))
        self._refuse_seats_program("ssh", "the keeper")
        version = {"GIT_PROTOCOL": "version=2"} if "version=2" in protocol.split(":") else {}
        command += [*(["-o", "SendEnv=GIT_PROTOCOL"] * len(version)), *(["-p", url.port] if url.port else [])]
        path = url.path.replace("'", "'\\''").replace("!", "'\\!'")
        return self.start(
            [*command, f"{url.login}@{url.host}".lstrip("@"), f"git-{service} '{path}'"], version, **streams
        )

    def _relay_to(self, stderr: int) -> tuple[int, threading.Thread]:
        def lines() -> Iterator[bytes]:
            with open(source, "rb") as said:
                yield from (os.fsencode(without_logins(os.fsdecode(line))) for line in said)

        def relay() -> None:
            for line in lines():
                self.said = (self.said + line)[-_MAX_SAID_BYTES:]
                with contextlib.suppress(OSError):
                    write_all(stderr, line)

        source, sink = os.pipe()
        thread = threading.Thread(target=relay, daemon=True)
        thread.start()
        return sink, thread

    def finish_speaking(self) -> None:
        if self._stderr != subprocess.DEVNULL:
            os.close(self._stderr)
            self._stderr = subprocess.DEVNULL
            self._relay.join(_LAST_WORDS_SECONDS)

    def login_failure(self) -> Failure:
        self.finish_speaking()
        return Failure(
            f"the keeper could not reach {self.remote.address} with the user's own settings, and it cannot answer "
            "a prompt; if a login failed, the user should run git fetch outside the seat and keep the key in an agent "
            "or the password in a credential helper"
        )


def _is_kept(name: str) -> bool:
    return not name.startswith("GIT_") or bool(_GITS_VARIABLES_KEPT.fullmatch(name))


def _as_credential(url: str, without_login: str) -> str:
    from urllib.parse import unquote  # few remotes have a password, and a fetch waits for each import

    start = url.index("://") + 3
    user, _, password = url[start : start + len(url) - len(without_login) - 1].partition(":")
    return f"username={unquote(user)}\npassword={unquote(password)}\n"


def _end(process: "subprocess.Popen[bytes]") -> None:
    process.kill()
    process.wait()
