"""Reads documents with their recorded requests, and prints what openapi-core finds wrong with each request."""

import base64
import json
import sys

from openapi_core import Config, OpenAPI
from openapi_core.contrib.werkzeug import WerkzeugOpenAPIRequest
from werkzeug.test import EnvironBuilder


def fault_in(api, sent):
    path, _, query = sent["url"].partition("?")
    builder = EnvironBuilder(method=sent["method"], path=path, query_string=query, headers=sent["headers"], data=base64.b64decode(sent["body"]))
    if "content-type" in sent["headers"]:
        builder.environ_overrides = {"CONTENT_TYPE": sent["headers"]["content-type"]}
    try:
        api.validate_request(WerkzeugOpenAPIRequest(builder.get_request()))
    except Exception as error:
        return f"{error!r} {error.__cause__}"[:600]


def faults_in(document, requests):
    api = OpenAPI.from_dict(document, config=Config(spec_validator_cls=None))
    return [fault_in(api, sent) for sent in requests]


json.dump(faults_in(**json.load(sys.stdin)), sys.stdout)
