import gzip
import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest, ExportLogsServiceResponse

from tests.audit.ledger import line

PROTOBUF = {"Content-Type": "application/x-protobuf"}
ACKNOWLEDGED = 200, PROTOBUF, b""


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        body = gzip.decompress(body) if self.headers["Content-Encoding"] == "gzip" else body
        status, headers, content = answer = self.server.answers.pop(0) if self.server.answers else ACKNOWLEDGED
        if answer == ACKNOWLEDGED:
            (resource,) = ExportLogsServiceRequest.FromString(body).resource_logs
            self.server.requests.append((self.path, self.headers, resource))
        time.sleep(self.server.delay)
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(content)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *args):
        pass


class Collector(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests, self.answers, self.delay = [], [], 0

    def records(self, path="/v1/logs"):
        return [record for at, _, logs in self.requests if at == path for record in logs.scope_logs[0].log_records]

    def ids(self, path="/v1/logs"):
        return [json.loads(record.body.string_value)["launch_id"] for record in self.records(path)]


@pytest.fixture
def collector():
    with Collector() as server:
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        yield server
        server.shutdown()


@pytest.fixture
def export(machine, collector):
    return lambda path="", **options: machine.acompose("audit", "export", "--endpoint", collector.url + path, **options)


def many(log, count):
    names = [f"n{number}" for number in range(count)]
    log.append(b"".join(map(line, names)))
    return names


def texts(message):
    return {pair.key: pair.value.string_value for pair in message.attributes}


def test_records_arrive_as_otlp_logs_by_the_standard_variables(machine, collector, log):
    log.add("odd", "refused", at="2026-03-01T00:00:00.000001Z", cwd="/caf\udce9", role="\udce9")
    machine.acompose("--sandbox", "off", "engineer", "shell", "-c", "true")
    machine.ended()
    env = {
        "OTEL_EXPORTER_OTLP_ENDPOINT": f"{collector.url}/base/",
        "OTEL_EXPORTER_OTLP_HEADERS": "authorization=Bearer%20token",
        "OTEL_EXPORTER_OTLP_COMPRESSION": "gzip",
        "OTEL_RESOURCE_ATTRIBUTES": "team=shop",
        "OTEL_SERVICE_NAME": "seats",
    }

    assert machine.json("audit", "export", "--json", env=env)["sent"] == 3

    refused, launch, *_ = collector.records("/base/v1/logs")
    _, headers, logs = collector.requests[0]
    assert [json.loads(record.body.string_value) for record in (refused, launch)] == machine.audit()[:2]
    assert (refused.time_unix_nano, refused.severity_text) == (1772323200000001000, "WARN")
    assert (launch.event_name, texts(launch)["agent_compose.role"]) == ("agent_compose.launch", "engineer")
    assert (headers["Authorization"], headers["Content-Encoding"]) == ("Bearer token", "gzip")
    assert texts(logs.resource).items() >= {"team": "shop", "service.name": "seats"}.items()


def test_each_endpoint_resumes_where_it_stopped(export, collector, log):
    log.add("a", day="2026-03-01")
    path = log.append(line("b") + b"junk\n" + (half := line("c"))[:200])
    assert f"{path}:2: skipped" in export().stderr

    log.append(half[200:])
    log.add("late", day="2026-03-01")
    assert export().stderr == ""
    assert "sent 0 records" in export("/v1/logs").stdout
    export("/second")

    assert collector.ids() == ["a", "b", "late", "c"]
    assert collector.ids("/second") == ["a", "late", "b", "c"]


@pytest.mark.parametrize(
    ("answer", "said"),
    [
        ((401, {}, b""), "OTEL_EXPORTER_OTLP_HEADERS"),
        ((503, {"Retry-After": "600"}, b""), "503"),
        ((302, {"Location": "/login"}, b""), "302"),
        ((200, {"Content-Type": "text/html"}, b"<p>Sign in"), "not OTLP"),
    ],
)
def test_what_was_not_acknowledged_is_sent_next_time(export, collector, log, answer, said):
    names = many(log, 700)
    collector.answers = [ACKNOWLEDGED, answer]

    assert said in export(status=1).stderr
    assert 0 < len(collector.ids()) < len(names)
    export()

    assert collector.ids() == names


def test_a_collector_that_is_down_is_named_without_its_secrets(machine, log):
    log.add("a")
    with Collector() as gone:
        url = gone.url.replace("//", "//ada:secret@") + "/v1/logs?key=secret"

    done = machine.acompose("audit", "export", "--endpoint", url, env={"OTEL_EXPORTER_OTLP_TIMEOUT": "0.5"}, status=1)

    assert f"{gone.url}/v1/logs: Connection refused" in done.stderr
    assert "secret" not in done.stderr
    assert done.stderr.count("\n") == 1


def test_a_partial_rejection_is_reported_and_not_repeated(export, collector, log):
    many(log, 3)
    rejection = ExportLogsServiceResponse(partial_success={"rejected_log_records": 1, "error_message": "too old"})
    collector.answers = [(200, PROTOBUF, rejection.SerializeToString())]

    assert "rejected 1 of the 3 records" in export(status=1).stderr
    assert "sent 0 records" in export().stdout


def test_two_exporters_at_once_send_nothing_twice(export, collector, log):
    names, collector.delay = many(log, 700), 0.5

    with ThreadPoolExecutor() as pool:
        list(pool.map(export, ["", ""]))

    assert collector.ids() == names


def test_a_rewritten_log_loses_nothing(export, collector, log):
    path = log.append(line("a") + line("b"))
    export()
    path.write_bytes(line("c") + line("d") + line("e"))

    assert "was rewritten" in export().stderr
    assert collector.ids() == list("abcde")


@pytest.mark.parametrize(
    ("env", "status", "said"),
    [
        ({"OTEL_EXPORTER_OTLP_ENDPOINT": None}, 2, "no collector is named"),
        ({"OTEL_EXPORTER_OTLP_LOGS_ENDPOINT": "not a url"}, 2, "not an http or https URL"),
        ({"OTEL_EXPORTER_OTLP_PROTOCOL": "grpc"}, 1, "cannot export over grpc"),
        ({"OTEL_SDK_DISABLED": "TRUE"}, 1, "OTEL_SDK_DISABLED"),
    ],
)
def test_settings_that_cannot_work_are_refused(machine, collector, env, status, said):
    done = machine.acompose("audit", "export", env={"OTEL_EXPORTER_OTLP_ENDPOINT": collector.url} | env, status=status)

    assert said in done.stderr
