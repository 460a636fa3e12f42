"""Decodes OTLP requests with the protocol's reference classes. Takes [[path, base64], ...] and prints JSON."""

import base64
import json
import sys

from google.protobuf.json_format import MessageToDict
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

REQUESTS = {
    "/v1/traces": ExportTraceServiceRequest,
    "/v1/metrics": ExportMetricsServiceRequest,
    "/v1/logs": ExportLogsServiceRequest,
}

decoded = [MessageToDict(REQUESTS[path].FromString(base64.b64decode(body))) for path, body in json.load(sys.stdin)]
json.dump(decoded, sys.stdout)
