"""Reads a document with recorded requests, and prints what openapi-core finds wrong with each request."""

import base64
import json
import sys

from openapi_core import Config, OpenAPI
from openapi_core.contrib.werkzeug import WerkzeugOpenAPIRequest
from openapi_core.deserializing.media_types.util import data_form_loads
from openapi_core.templating.paths.finders import APICallPathFinder
from werkzeug.datastructures import ImmutableMultiDict
from werkzeug.test import EnvironBuilder


def only(document, path, method):
    """So that a request cannot pass as another operation's. Some paths differ only by a fragment."""
    item = {key: value for key, value in document["paths"][path].items() if key in (method, "parameters")}
    return {**document, "paths": {path.partition("#")[0]: item}}


def parts_as_text(body, **parameters):
    """Its decoders for styles take text, and its multipart reader gives them bytes."""
    parts = data_form_loads(body, **parameters).items(multi=True)
    return ImmutableMultiDict([(name, value.decode()) for name, value in parts])


def config_for(document, path, method):
    media = document["paths"][path][method].get("requestBody", {}).get("content", {}).get("multipart/form-data", {})
    has_styles = any("style" in field for field in media.get("encoding", {}).values())
    readers = {"multipart/form-data": parts_as_text} if has_styles else {}
    return Config(spec_validator_cls=None, extra_media_type_deserializers=readers)


def fault_in(document, sent):
    api = OpenAPI.from_dict(only(document, **sent["operation"]), config=config_for(document, **sent["operation"]))
    path, _, query = sent["url"].partition("?")
    headers = sent["headers"]
    builder = EnvironBuilder(
        method=sent["method"],
        path=path,
        query_string=query,
        headers=headers,
        data=base64.b64decode(sent["body"]),
        environ_overrides={"CONTENT_TYPE": headers.get("content-type", "")},
    )
    request = WerkzeugOpenAPIRequest(builder.get_request())
    try:
        # Its decoders for the label and matrix styles look a value up by its RFC 6570 name, such as ";color*".
        found = APICallPathFinder(api.spec).find(request.method, request.host_url.rstrip("/") + request.path)
        request.parameters.path = {
            f"{start}{name}{end}": value
            for name, value in found.path_result.variables.items()
            for start in ("", ".", ";")
            for end in ("", "*")
        }
        api.validate_request(request)
    except Exception as error:
        return f"{error!r} {error.__cause__}"
    return None


given = json.load(sys.stdin)
json.dump([fault_in(given["document"], sent) for sent in given["requests"]], sys.stdout)
