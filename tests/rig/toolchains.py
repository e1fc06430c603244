"""Real toolchains, each with a small project, the user's settings, and packages on a loopback registry.

The registry has the libraries `one` and `two`, and the program `hello`. Each prints its name.
"""

import base64
import functools
import hashlib
import http.server
import io
import json
import os
import sys
import tarfile
import threading
import zipfile
from dataclasses import dataclass
from pathlib import Path

from tests.rig.machine import COMMANDS, ROOT

PYTHON = os.path.realpath(sys.executable)
PNPM = ROOT / ".tools/pnpm/node_modules"
MAVEN_PLUGINS = Path("/usr/share/maven-repo")
NAMES = ("one", "two", "hello")


@dataclass
class Toolchain:
    """Shell scripts for the project."""

    needs: tuple
    """Files that this machine must have."""
    add: str
    """Depend on the library `$NAME`."""
    install: str
    """Install and build what the project has locked."""
    test: str
    """Print the name of each library."""
    install_globally: str = ""
    """Install `hello` for the user, over any that is there."""
    clean_cache: str = "true"
    varying: tuple = ()
    """Files in the project that differ from run to run."""


class Registry:
    """Serves a directory, and lists what was asked of it. Use it as a context manager."""

    def __init__(self, directory):
        self.directory = directory
        self.requests = requests = []

        class Handler(http.server.SimpleHTTPRequestHandler):
            def log_request(self, *_):
                requests.append(self.path)

            def log_message(self, *_):
                pass

            def end_headers(self):
                self.send_header("Cache-Control", "max-age=3600")
                super().end_headers()

        self._server = http.server.ThreadingHTTPServer(
            ("127.0.0.1", 0), functools.partial(Handler, directory=directory)
        )
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def publish(self, path, content):
        (self.directory / path).parent.mkdir(parents=True, exist_ok=True)
        (self.directory / path).write_bytes(content if isinstance(content, bytes) else content.encode())
        return f"{self.url}/{path}"


def zipped(files):
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return data.getvalue()


def tarred(top, files):
    with tarfile.open(fileobj=(data := io.BytesIO()), mode="w:gz") as archive:
        for name, text in files.items():
            entry = tarfile.TarInfo(f"{top}/{name}")
            entry.size, entry.mode, entry.mtime = len(text), 0o755, 1_600_000_000
            archive.addfile(entry, io.BytesIO(text.encode()))
    return data.getvalue()


def _put_on_path(machine, name, program):
    (machine.bin / name).symlink_to(program)
    return program


def _node_project(machine, registry, folder, padding):
    for name in NAMES:
        manifest = {"name": name, "version": "1.0.0"} | ({"bin": {name: "index.js"}} if name == "hello" else {})
        files = {"package.json": json.dumps(manifest), "index.js": f"#!/usr/bin/env node\nconsole.log('{name}')"}
        archive = tarred("package", files | _padding(".js", padding))
        integrity = "sha512-" + base64.b64encode(hashlib.sha512(archive).digest()).decode()
        manifest["dist"] = {"tarball": registry.publish(f"npm/{name}.tgz", archive), "integrity": integrity}
        about = {"name": name, "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": manifest}}
        registry.publish(f"npm/{name}", json.dumps(about | {"time": {"1.0.0": "2020-01-01T00:00:00Z"}}))
    settings = f"registry={registry.url}/npm/\naudit=false\nupdate-notifier=false\nprefix=~/.npm-global\n"
    machine.write("~/.npmrc", f"{settings}fund=false\n//npm.invalid/:_authToken=madeup\n")
    machine.write(f"{folder}/package.json", {"name": "app", "version": "1.0.0", "scripts": {"test": "node test.js"}})
    machine.write(f"{folder}/test.js", "Object.keys(require('./package.json').dependencies).forEach(require)")
    machine.write(".gitignore", "node_modules\n")


def _padding(ending, count):
    return {f"part{number}{ending}": f"{number:0>4096}" for number in range(count)}


def _on_system(name):
    return Path("/usr/bin", name)


def npm(machine, registry, padding=0):
    _node_project(machine, registry, ".", padding)
    machine.env["PATH"] += f":{machine.home}/.npm-global/bin"
    return Toolchain(
        (),
        add="npm install --silent $NAME",
        install="npm ci --loglevel=warn >/dev/null",
        test="npm test --silent",
        install_globally=f"npm install --silent --global {registry.url}/npm/hello.tgz",
        clean_cache="npm cache verify >/dev/null",
    )


def pnpm(machine, registry, program=PNPM / "pnpm/pnpm"):
    """The project is in a subdirectory, where pnpm would sooner make a store of its own."""
    _node_project(machine, registry, "web", 0)
    machine.write("~/.config/pnpm/config.yaml", "updateNotifier: false")
    home = machine.home / ".local/share/pnpm"
    machine.env |= {"PNPM_HOME": str(home), "PATH": f"{machine.env['PATH']}:{home}:{home}/bin"}
    return Toolchain(
        (_put_on_path(machine, "pnpm", program),),
        add="(cd web; pnpm add $NAME >&2)",
        install="(cd web; pnpm install --frozen-lockfile --prefer-offline >/dev/null; pnpm store path)",
        test="(cd web; pnpm --silent test)",
        install_globally="pnpm add --global hello >&2",
        clean_cache="(cd web; pnpm store prune >&2)",
        varying=("**/node_modules/.modules.yaml", "**/node_modules/.pnpm-workspace-state*"),
    )


def pnpm10(machine, registry):
    return pnpm(machine, registry, PNPM / "pnpm10/bin/pnpm.cjs")


def _python_project(machine, registry, padding=0):
    for name in NAMES:
        about = f"{name}-1.0.dist-info"
        files = {
            f"{name}/__init__.py": f"def main(): print('{name}')",
            **{f"{name}/{each}": text for each, text in _padding(".txt", padding).items()},
            f"{about}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n",
            f"{about}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
            f"{about}/entry_points.txt": f"[console_scripts]\n{name} = {name}:main\n",
        }
        files[f"{about}/RECORD"] = "".join(f"{each},,\n" for each in (*files, f"{about}/RECORD"))
        url = registry.publish(f"wheels/{name}-1.0-py3-none-any.whl", wheel := zipped(files))
        link = f'<a href="{url}#sha256={hashlib.sha256(wheel).hexdigest()}">{url.rpartition("/")[2]}</a>'
        registry.publish(f"simple/{name}/index.html", f"<!DOCTYPE html>{link}")
    machine.write(".gitignore", ".venv\n")


_PYTHON_TEST = "for name in one two; do [ ! -e .venv/bin/$name ] || .venv/bin/$name; done"


def uv(machine, registry, padding=0):
    _python_project(machine, registry, padding)
    machine.write("~/.config/uv/uv.toml", f'[[index]]\nurl = "{registry.url}/simple"\ndefault = true\n')
    machine.write("pyproject.toml", '[project]\nname = "app"\nversion = "1"\nrequires-python = ">=3.11"\n')
    machine.env |= {"UV_PYTHON": PYTHON, "UV_PYTHON_DOWNLOADS": "never"}
    return Toolchain(
        (_put_on_path(machine, "uv", COMMANDS / "uv"),),
        add="uv add --quiet $NAME",
        install="uv sync --locked --offline 2>&1 | sed -E 's/ in [0-9.]+m?s$//'",
        test=_PYTHON_TEST,
        install_globally="uv tool install --quiet --force --reinstall hello",
        clean_cache="uv cache clean --quiet one",
        varying=("**/__pycache__",),
    )


def pip(machine, registry):
    """pip always asks an index for its list, so the project locks each wheel's address."""
    _python_project(machine, registry)
    settings = f"index-url = {registry.url}/simple\ntrusted-host = 127.0.0.1\ndisable-pip-version-check = true\n"
    machine.write("~/.config/pip/pip.conf", f"[global]\n{settings}break-system-packages = true\n")
    install = "python3 -m venv --without-pip .venv; pip --python .venv/bin/python install -q -r requirements.txt"
    return Toolchain(
        (_on_system("pip"),),
        add=f"echo {registry.url}/wheels/$NAME-1.0-py3-none-any.whl >>requirements.txt; {install}",
        install=install,
        test=_PYTHON_TEST,
        install_globally="pip install -q --user --force-reinstall hello",
        varying=("**/__pycache__",),
    )


def go(machine, registry):
    for name in NAMES:
        module = f"example.invalid/{name}"
        package, function = ("main", "main") if name == "hello" else (name, "init")
        files = {
            "go.mod": f"module {module}\n",
            "a.go": f'package {package}\nimport "os"\nfunc {function}() {{ os.Stdout.WriteString("{name}\\n") }}\n',
        }
        registry.publish(f"go/{module}/@v/list", "v1.0.0\n")
        registry.publish(f"go/{module}/@v/v1.0.0.info", '{"Version": "v1.0.0"}')
        registry.publish(f"go/{module}/@v/v1.0.0.mod", files["go.mod"])
        registry.publish(
            f"go/{module}/@v/v1.0.0.zip", zipped({f"{module}@v1.0.0/{each}": files[each] for each in files})
        )
    machine.write("~/.config/go/env", f"GOPROXY={registry.url}/go\nGOSUMDB=off\nGOFLAGS=-buildvcs=false\n")
    machine.write("go.mod", "module app\ngo 1.19\n")
    machine.write("main.go", "package main\nfunc main() {}\n")
    machine.write("main_test.go", 'package main\nimport "testing"\nfunc TestMain(m *testing.M) { m.Run() }\n')
    machine.write(".gitignore", "/app\n")
    machine.env["PATH"] += f":{machine.home}/go/bin"
    return Toolchain(
        (_on_system("go"),),
        add="""M=example.invalid/$NAME; echo "package main; import _ \\"$M\\"" >$NAME.go; go get $M; go build""",
        install="go build",
        test="go test -vet=off >/dev/null; ./app",
        install_globally="go install example.invalid/hello@v1.0.0",
        clean_cache="go clean -modcache",
    )


def cargo(machine, registry):
    """The index is a git repository, which every version of Cargo can read."""
    registry.publish("index/config.json", json.dumps({"dl": f"{registry.url}/crates/{{crate}}"}))
    for name in NAMES:
        source = "src/main.rs" if name == "hello" else "src/lib.rs"
        manifest = f'[package]\nname = "{name}"\nversion = "1.0.0"\n'
        crate = tarred(f"{name}-1.0.0", {"Cargo.toml": manifest, source: f'pub fn main() {{ println!("{name}") }}'})
        registry.publish(f"crates/{name}", crate)
        entry = {"name": name, "vers": "1.0.0", "deps": [], "features": {}, "cksum": hashlib.sha256(crate).hexdigest()}
        folder = f"3/{name[0]}" if len(name) == 3 else f"{name[:2]}/{name[2:4]}"
        registry.publish(f"index/{folder}/{name}", json.dumps(entry))
    index = _repository(machine, registry, "index")
    mirror = f'[source.crates-io]\nreplace-with = "mirror"\n[source.mirror]\nregistry = "{index}"\n'
    machine.write("~/.cargo/config.toml", f"{mirror}[net]\ngit-fetch-with-cli = true\n")
    machine.write("~/.cargo/credentials.toml", '[registry]\ntoken = "madeup"\n', 0o600)
    profile = "[profile.dev]\ndebug = false\nincremental = false\n"
    machine.write(
        "Cargo.toml", f'[package]\nname = "app"\nversion = "1.0.0"\nedition = "2021"\n{profile}[dependencies]\n'
    )
    machine.write("src/main.rs", "#[test]\nfn runs() { main() }\nfn main() {\n}\n")
    machine.write(".gitignore", "/target\n")
    machine.env["PATH"] += f":{machine.home}/.cargo/bin"
    return Toolchain(
        (_on_system("cargo"),),
        add="""echo "$NAME = '1'" >>Cargo.toml; sed -i "\\$i $NAME::main();" src/main.rs; cargo build -q""",
        install="cargo build -q --locked",
        test="cargo test -q >/dev/null; target/debug/app",
        install_globally="cargo install -q --force --debug hello",
        varying=("**/target/.rustc_info.json", "**/target/debug/.fingerprint"),
    )


def _repository(machine, registry, folder):
    """Commit a folder of the registry, and return the address from which git can fetch it."""
    script = "git init -q; git add .; git commit -qm Start; git tag v1; git update-server-info"
    machine.run("sh", "-ec", script, cwd=registry.directory / folder)
    return f"{registry.url}/{folder}/.git"


def maven(machine, registry):
    """Maven's own plugins come from Debian's repository of them, through the registry."""
    registry.publish("maven/.keep", "")
    for group in MAVEN_PLUGINS.glob("*"):
        (registry.directory / "maven" / group.name).symlink_to(group)
    for name in NAMES:
        pom = _POM.format(name=name, rest="")
        registry.publish(f"maven/example/{name}/1/{name}-1.pom", pom)
        registry.publish(f"maven/example/{name}/1/{name}-1.jar", zipped({f"{name}.txt": name}))
    mirror = f"<mirror><id>mirror</id><mirrorOf>*</mirrorOf><url>{registry.url}/maven</url></mirror>"
    machine.write("~/.m2/settings.xml", f"<settings><mirrors>{mirror}</mirrors></settings>")
    machine.write("~/.mavenrc", 'MAVEN_OPTS="$MAVEN_OPTS -XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:-UsePerfData"\n')
    plugins = "".join(
        f"<plugin><artifactId>{path.parent.name}</artifactId><version>{path.name}</version></plugin>"
        for name in _PLUGINS
        for path in _newest_plugin(name)
    )
    machine.write("pom.xml", _POM.format(name="app", rest=_PROJECT.format(plugins=plugins)))
    machine.write("src/main/java/App.java", _APP)
    machine.write(
        "src/test/java/AppTest.java", "public class AppTest { @org.junit.Test public void runs() { App.run(); } }"
    )
    machine.write(".gitignore", "/target\n")
    dependency = "<dependency><groupId>example</groupId><artifactId>$NAME</artifactId><version>1</version></dependency>"
    return Toolchain(
        (_on_system("mvn"), *(MAVEN_PLUGINS / f"org/apache/maven/plugins/maven-{each}-plugin" for each in _PLUGINS)),
        add=f'sed -i "s|</dependencies>|{dependency}&|" pom.xml',
        install="true",
        test='said=$(mvn --batch-mode --quiet test) || ! echo "$said"; echo "$said" | grep -Eo \'(one|two)$\'',
        varying=("**/target/surefire-reports",),
    )


def _newest_plugin(name):
    versions = MAVEN_PLUGINS.glob(f"org/apache/maven/plugins/maven-{name}-plugin/*")
    return sorted(versions, key=lambda path: [int(each) for each in path.name.split(".") if each.isdecimal()])[-1:]


_PLUGINS = ("resources", "compiler", "surefire")
_POM = """<project><modelVersion>4.0.0</modelVersion>
<groupId>example</groupId><artifactId>{name}</artifactId><version>1</version>{rest}</project>"""
_PROJECT = """
<properties>
<maven.compiler.source>11</maven.compiler.source><maven.compiler.target>11</maven.compiler.target><forkCount>0</forkCount>
</properties>
<dependencies>
<dependency><groupId>junit</groupId><artifactId>junit</artifactId><version>4.x</version></dependency>
</dependencies>
<build><plugins>{plugins}</plugins></build>"""
_APP = """public class App {
    static void run() {
        for (String name : new String[] {"one", "two"})
            if (App.class.getResource(name + ".txt") != null) System.out.println(name);
    }
}"""


def pre_commit(machine, registry):
    for name in NAMES:
        registry.publish(f"{name}/run", f"#!/bin/sh\necho {name}\n")
        (registry.directory / name / "run").chmod(0o755)
        hook = {"id": name, "name": "hook", "entry": "run", "language": "script", "verbose": True, "always_run": True}
        registry.publish(f"{name}/.pre-commit-hooks.yaml", json.dumps([hook]))
        _repository(machine, registry, name)
    machine.write(".pre-commit-config.yaml", "repos:\n")
    entry = f"- {{repo: '{registry.url}/$NAME/.git', rev: v1, hooks: [{{id: $NAME}}]}}"
    return Toolchain(
        (_on_system("pre-commit"),),
        add=f'echo "{entry}" >>.pre-commit-config.yaml',
        install="true",
        test="pre-commit run --all-files | grep -Ex 'one|two'",
        clean_cache="pre-commit gc >&2",
    )


TOOLCHAINS = {each.__name__: each for each in (npm, pnpm, pnpm10, uv, pip, go, cargo, maven, pre_commit)}
