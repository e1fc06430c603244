"""The marker server's answers, over streamable HTTP."""

from tests.rig import marker_mcp
from tests.rig.mock_model import Reply, as_json


def mcp_reply(body, tool):
    if "id" not in body:
        return Reply("text/plain", "", 202 if "method" in body else 405)
    answer = marker_mcp.answer(body["method"], body.get("params", {}), tool)
    return as_json({"jsonrpc": "2.0", "id": body["id"], **answer})
