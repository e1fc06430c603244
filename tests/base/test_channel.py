from supervisor.base import channel


def test_messages_are_read_on_a_python_whose_scanner_wants_a_new_setting(monkeypatch):
    message = {"kind": "launched", "pair": (1, b"\xff"), "list": [None, 0.5]}
    monkeypatch.delattr(channel._Decoding, "parse_constant")

    assert channel.decode(channel.encode(message)) == message
