"""Joining a seat's git to a remote's upload-pack. That service changes nothing, so all that the seat says passes."""

import subprocess
from typing import IO

from policies.errors import Failure
from supervisor.keeper.git_broker.packets import FLUSH, RESPONSE_END, read_packet, send
from supervisor.keeper.git_broker.scratch import Scratch

SSH_FAILED = 255


def fetch(scratch: Scratch, service: str, protocol: str, stdin: int, stdout: int) -> int:
    if scratch.remote.scheme == "ssh":
        if (status := scratch.ssh(service, protocol, stdin=stdin, stdout=stdout).wait()) == SSH_FAILED:
            raise scratch.login_failure()
        return status
    if service != "upload-pack":
        raise Failure("git has no archives over HTTP; fetch, and run git archive here")
    # git's own helper does the HTTP, so that every `http.*` setting and credential helper works as it does outside.
    command = ["git", f"remote-{scratch.remote.scheme}", "origin", scratch.url]
    helper = scratch.start(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert helper.stdin and helper.stdout
    send(helper.stdin, b"stateless-connect git-upload-pack\n")
    answer = helper.stdout.readline()
    if answer == b"fallback\n":
        return _through_a_mirror(scratch, stdin, stdout)
    if answer != b"\n":
        raise scratch.login_failure()
    with open(stdin, "rb", closefd=False) as requests, open(stdout, "wb", closefd=False) as responses:
        try:
            while (packet := read_packet(helper.stdout)) != FLUSH:  # the server's capabilities
                responses.write(packet)
            send(responses, FLUSH)
            while _pass_request(requests, helper.stdin):
                while (packet := read_packet(helper.stdout)) != RESPONSE_END:
                    send(responses, packet)
        except EOFError:
            return helper.wait() or 1
    return 0


def _pass_request(seat: IO[bytes], helper: IO[bytes]) -> bool:
    """Returns False once the seat has no more. Version 2's requests stand alone, so each is one of HTTP's."""
    try:
        if (packet := read_packet(seat)) == FLUSH:
            return False
        while packet != FLUSH:
            helper.write(packet)
            packet = read_packet(seat)
    except EOFError:
        return False
    send(helper, FLUSH)
    return True


def _through_a_mirror(scratch: Scratch, stdin: int, stdout: int) -> int:
    """For a server without version 2, whose older protocols differ between HTTP and a stream."""
    settings = ["-c", f"include.path={scratch.path}/.git/config"]
    if status := scratch.start(
        ["git", *settings, "clone", "--quiet", "--mirror", "--template=", scratch.url, "mirror"]
    ).wait():
        return status
    serving = ["git", "-c", "uploadpack.allowAnySHA1InWant", "-c", "uploadpack.allowFilter", "upload-pack", "mirror"]
    return scratch.start(serving, stdin=stdin, stdout=stdout).wait()
