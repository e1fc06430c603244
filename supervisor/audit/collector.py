"""An OTLP/HTTP collector, reached through OpenTelemetry's own exporter."""

import hashlib
import json
import logging
from dataclasses import dataclass
from datetime import datetime
from urllib.parse import urlsplit

import requests
from google.protobuf.message import DecodeError  # type: ignore[import-untyped]
from opentelemetry.exporter.otlp.proto.http.log_exporter import OTLPLogExporter
from opentelemetry.logs import LogRecord, SeverityNumber
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceResponse
from opentelemetry.sdk.logs import ReadableLogRecord
from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.util.instrumentation import InstrumentationScope

from policies.errors import Failure, UsageError
from policies.world import World
from supervisor.audit.reader import RecordLine
from supervisor.base.version import VERSION

_VARIABLE = "OTEL_EXPORTER_OTLP_"
_LOGS_PATH = "/v1/logs"
_ATTRIBUTES = (
    "launch_id",
    "parent_id",
    "role",
    "harness",
    "degraded",
    "exit_code",
    "signal",
    "destination",
    "server",
    "tool",
    "outcome",
)
_STANDARD_ATTRIBUTES = {"host": "host.name", "user": "user.name", "pid": "process.pid"}


@dataclass(frozen=True)
class Endpoint:
    url: str

    def __str__(self) -> str:
        """Without a password or a query, which may hold a token."""
        parts = urlsplit(self.url)
        return f"{parts.scheme}://{parts.netloc.rpartition('@')[2].lower()}{parts.path}"


def endpoint_of(world: World, given: str | None) -> Endpoint:
    """The collector that the flag or the variables name. There is no default, so records go only where asked."""
    if (world.variable("OTEL_SDK_DISABLED") or "").strip().lower() == "true":
        raise Failure("OTEL_SDK_DISABLED is true, so nothing was sent; unset it")
    protocol = world.variable(f"{_VARIABLE}LOGS_PROTOCOL") or world.variable(f"{_VARIABLE}PROTOCOL")
    if not given and protocol and protocol.strip().lower() != "http/protobuf":
        raise Failure(f"cannot export over {protocol}; give the collector's http/protobuf address with --endpoint")
    base = world.variable(f"{_VARIABLE}ENDPOINT")
    url = given or world.variable(f"{_VARIABLE}LOGS_ENDPOINT") or (base and base.removesuffix("/") + _LOGS_PATH)
    if not url:
        raise UsageError(f"no collector is named; give --endpoint URL or set {_VARIABLE}ENDPOINT")
    try:
        parts = urlsplit(url.strip())
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
            raise ValueError
    except ValueError:
        raise UsageError("the collector's address is not an http or https URL, such as http://localhost:4318") from None
    return Endpoint((parts._replace(path=_LOGS_PATH) if given and parts.path in ("", "/") else parts).geturl())


class _Session(requests.Session):
    """Keeps the last answer: the exporter says only yes or no, and says yes to a redirect or a login page."""

    answer: requests.Response | Exception | None = None

    def send(self, request: requests.PreparedRequest, **options: object) -> requests.Response:
        try:
            self.answer = super().send(request, **options)
        except Exception as error:
            self.answer = error
            raise
        return self.answer


class Collector:
    def __init__(self, endpoint: Endpoint) -> None:
        # Silence the library, whose messages can quote the URL and malformed headers, and so their secrets.
        logging.getLogger("opentelemetry").addHandler(logging.NullHandler())
        self._session = _Session()
        self._exporter = OTLPLogExporter(endpoint.url, session=self._session)
        ours = Resource.create({"service.name": "agent-compose", "service.version": VERSION})
        self._resource = ours.merge(OTELResourceDetector().detect())
        self._scope = InstrumentationScope("agent-compose.audit", VERSION)

    def close(self) -> None:
        self._exporter.shutdown()

    def encode(self, entry: RecordLine) -> ReadableLogRecord:
        """Make an OTLP record. Its body is the JSON line, since protobuf cannot carry a name that is not UTF-8."""
        outline, line = entry
        line, fields = line.strip(), json.loads(line)
        attributes = {f"agent_compose.{name}": fields.get(name) for name in _ATTRIBUTES}
        attributes |= {standard: fields.get(name) for name, standard in _STANDARD_ATTRIBUTES.items()}
        attributes["log.record.uid"] = hashlib.sha256(line).hexdigest()[:32]
        moment = datetime.fromisoformat(outline["timestamp"])
        troubled = outline["event"] in ("refused", "network-denied", "mcp-failure") or any(
            outline.get(name) for name in ("degraded", "changed", "awaiting_trust", "ended_because")
        )
        severity = SeverityNumber.WARN if troubled else SeverityNumber.INFO
        nanoseconds = int(moment.replace(microsecond=0).timestamp()) * 10**9 + moment.microsecond * 1000
        if not 0 <= nanoseconds < 1 << 64:
            raise ValueError(moment)
        record = LogRecord(
            timestamp=nanoseconds,
            severity_number=severity,
            severity_text=severity.name,
            event_name=f"agent_compose.{outline['event']}",
            body=line.decode(),
            attributes={name: value for name, value in attributes.items() if value not in (None, [])},
        )
        return ReadableLogRecord(record, self._resource, self._scope)

    def send(self, batch: list[ReadableLogRecord]) -> tuple[int, str]:
        """Return how many records the collector took but rejected for good, and why. Fail unless it acknowledged."""
        self._session.answer = None
        self._exporter.export(batch)
        return _receipt(self._session.answer)


def _receipt(answer: requests.Response | Exception | None) -> tuple[int, str]:
    if not isinstance(answer, requests.Response):
        raise Failure(_cause(answer))
    if not 200 <= answer.status_code < 300:
        hint = f"; check {_VARIABLE}HEADERS" if answer.status_code in (401, 403) else ""
        raise Failure(f"it answered {answer.status_code} {answer.reason}{hint}")
    kind = answer.headers.get("Content-Type", "")
    try:
        if "html" in kind:
            raise ValueError(kind)
        if "json" in kind:  # against the protocol, but common
            rejection = json.loads(answer.content or b"{}").get("partialSuccess") or {}
            return int(rejection.get("rejectedLogRecords", 0)), str(rejection.get("errorMessage", ""))
        partial = ExportLogsServiceResponse.FromString(answer.content).partial_success
    except (DecodeError, ValueError, AttributeError, TypeError):
        raise Failure("its answer is not OTLP; check the address") from None
    return partial.rejected_log_records, partial.error_message


def _cause(error: BaseException | None) -> str:
    """Say why a request failed, without the error's own text, which quotes the URL."""
    if isinstance(error, requests.Timeout):
        return f"no answer in time; see {_VARIABLE}TIMEOUT"
    if error is None:
        return f"the request could not be made; check the {_VARIABLE}* variables"
    while inner := error.__cause__ or error.__context__:
        error = inner
    return getattr(error, "strerror", None) or type(error).__name__
