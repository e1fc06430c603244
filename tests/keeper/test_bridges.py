"""Hosts, ports and the clipboard. Every server and display here is the test's own."""

import base64
import os
import socket
import subprocess
import zlib
from http.client import HTTPConnection

import pytest

from tests.rig import claude, codex
from tests.rig.machine import eventually
from tests.sandbox.probes import PYTHON, set_rules


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        return taken.getsockname()[1]


def fetched(port, path="/page"):
    connection = HTTPConnection("127.0.0.1", port, timeout=30)
    try:
        connection.request("GET", path)
        return connection.getresponse().read()
    except OSError:
        return None
    finally:
        connection.close()


def test_a_port_leads_in_and_a_host_leads_out_for_as_long_as_each_is_granted(machine, started, model):
    set_rules(machine, network={"allow": []})
    machine.write("page", "served")
    taken = socket.create_server(("127.0.0.1", 0))
    first, second, outside = free_port(), taken.getsockname()[1], model.server_port
    running = started("--allow", f"port:{first}")
    for port in (first, second):
        assert running.can(f"({PYTHON} -m http.server -b 127.0.0.1 {port} &)")
    leaves = f"curl -q -s --noproxy '*' http://127.0.0.1:{outside}/metrics"

    assert eventually(lambda: fetched(first)) == b"served" and not running.can(leaves)

    with taken:
        assert "waits for that port on this machine" in machine.acompose("allow", f"port:{second}", status=1).stderr
    assert eventually(lambda: fetched(second)) == b"served"
    machine.acompose("allow", f"net:localhost:{outside}")
    assert running.can(leaves)
    assert "use another" in machine.acompose("allow", f"port:{outside}", status=1).stderr
    running.service().kill()
    eventually(lambda: running.can(leaves) and fetched(second))

    machine.acompose("allow", "--revoke", f"port:{first}", f"net:localhost:{outside}")

    assert not running.can(leaves) and not fetched(first) and fetched(second)
    assert running.end()["ended_processes"] == 2


def png(pixels=b"\xff\0\0", side=1):
    def chunk(kind, data):
        return len(data).to_bytes(4) + kind + data + zlib.crc32(kind + data).to_bytes(4)

    head = side.to_bytes(4) * 2 + bytes([8, 2, 0, 0, 0])
    rows = b"".join(b"\0" + pixels[at : at + 3 * side] for at in range(0, len(pixels), 3 * side))
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", head) + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")


@pytest.fixture
def copy(machine, install):
    """Start a display of the test's own. The value puts data of a type on its clipboard."""
    install("Xvfb", "xclip")
    reader, writer = os.pipe()
    command = ["Xvfb", "-displayfd", str(writer), "-nolisten", "tcp", "-screen", "0", "64x64x8", "-noreset"]
    processes = [subprocess.Popen(command, env=machine.environment(), pass_fds=[writer], stderr=subprocess.DEVNULL)]
    os.close(writer)
    with open(reader) as number:
        machine.env["DISPLAY"] = f":{int(number.readline())}"

    def own(data, kind):
        xclip = ["xclip", "-selection", "clipboard", "-t"]
        command = [*xclip, kind, "-quiet", machine.write(machine.root / "copied", data)]
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        processes.append(subprocess.Popen(command, env=machine.environment(), **quiet))
        eventually(lambda: kind in machine.run(*xclip, "TARGETS", "-o", status=None).stdout)

    yield own
    for process in reversed(processes):
        process.terminate()
        process.wait()


@pytest.mark.parametrize("mode", ["auto", "landlock"])
def test_the_clipboard_gives_an_image_and_never_text(machine, started, copy, mode):
    paste = "xclip -selection clipboard -t image/png -o"
    running = started("--sandbox", mode)
    copy(png(), "image/png")
    assert running.can(f"{paste} 2>&1 | grep 'acompose allow clipboard'")

    machine.acompose("allow", "clipboard")

    assert running.can(f"{paste} > pasted") and machine.path("pasted").read_bytes() == png()
    assert not running.can('test -n "$DISPLAY"')
    copy("a password", "UTF8_STRING")
    for command in (paste, "xclip -selection clipboard -o", "echo mine | xclip -selection clipboard"):
        assert not running.can(command)
    if mode == "auto":
        assert not running.can(f"DISPLAY={machine.env['DISPLAY']} /usr/bin/xclip -selection clipboard -o")


@pytest.mark.harness
def test_an_image_can_be_pasted_into_claude(machine, install, model, copy):
    install("claude")
    machine.inventory()
    claude.configure(machine, model)
    copy(png(), "image/png")

    with machine.terminal("acompose", "--no-pause", "--allow", "clipboard", "engineer", "claude") as terminal:
        terminal.sees(claude.TUI_READY)
        terminal.sendcontrol("v")
        terminal.sees(r"\[Image #1\]")


@pytest.mark.harness
def test_an_image_can_be_pasted_into_codex_and_its_copy_still_reaches_the_terminal(machine, install, model, copy):
    install("codex")
    machine.inventory()
    codex.configure(machine, model)
    model.script.append(codex.shell_call('echo "display=[$WAYLAND_DISPLAY]"'))
    copy(png(os.urandom(300 * 300 * 3), 300), "image/png")  # more than a pipe holds

    with machine.terminal("acompose", "--no-pause", "engineer", "codex", *codex.UNCONFINED, "Hello") as terminal:
        terminal.sees("MOCK-OK")
        terminal.sendcontrol("v")
        terminal.sees("Failed to paste image")
        machine.acompose("allow", "clipboard")
        terminal.sendcontrol("v")
        terminal.sees(r"\[Image #1\]")
        terminal.sendcontrol("o")
        terminal.expect_exact(f"\x1b]52;c;{base64.b64encode(b'MOCK-OK').decode()}")

    assert "display=[]" in model.heard()
