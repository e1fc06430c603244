"""The tests' model is the one that `doctor --verify` uses."""

from supervisor.doctor.mock_model import Call, Handler, MockModel, Reply, as_json

__all__ = ["Call", "Handler", "MockModel", "Reply", "as_json"]
