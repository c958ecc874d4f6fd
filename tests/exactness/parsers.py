"""A recorded request, read back by other people's libraries.

Werkzeug takes the request apart. openapi-core reads its values for OpenAPI 3, and bravado-core for Swagger 2.
"""

import io
import json
import re
from types import SimpleNamespace

from bravado_core.param import Param, unmarshal_param
from bravado_core.spec import Spec
from jsonschema_path import SchemaPath
from openapi_core import V30RequestUnmarshaller, V31RequestUnmarshaller
from openapi_core.testing import MockRequest
from werkzeug.datastructures import CombinedMultiDict, MultiDict
from werkzeug.routing import Map, Rule
from werkzeug.test import EnvironBuilder
from werkzeug.wrappers import Request

from tests.exactness.values import File


def taken_apart(sent, template):
    """Werkzeug's request, and the values in its path."""
    path, _, query = sent.target.partition("?")
    options = {"method": sent.method, "query_string": query, "input_stream": io.BytesIO(sent.body)}
    environ = EnvironBuilder(path=path, headers=list(sent.headers.items()), **options).get_environ()
    names = re.findall(r"\{([^{}]+)\}", template)
    rule = re.sub(r"\{([^{}]+)\}", lambda slot: f"<v{names.index(slot[1])}>", template.partition("?")[0])
    found = Map([Rule(rule, endpoint="it")]).bind_to_environ(environ).match()[1]
    return Request(environ), {name: found[f"v{index}"] for index, name in enumerate(names)}


class OpenApi:
    def __init__(self, document):
        self._document = document
        formats = re.findall(r'"format": "([^"]+)"', json.dumps(document))
        self._as_they_are = dict.fromkeys(formats, lambda value: value)
        self._kind = V30RequestUnmarshaller if document["openapi"] < "3.1" else V31RequestUnmarshaller

    def parameters(self, request, in_path, parameters):
        """By place and name."""
        method = request.method.lower()
        paths = {"/it": {method: {"parameters": parameters}}}
        spec = SchemaPath.from_dict(
            self._document | {"paths": paths, "servers": [{"url": "/"}], "security": []}, handlers={}
        )
        given = {"args": request.args, "headers": request.headers, "cookies": request.cookies}
        formats = {"format_validators": {}, "format_unmarshallers": self._as_they_are}
        result = self._kind(spec, **formats).unmarshal(
            MockRequest("http://h", method, "/it", view_args=in_path, **given)
        )
        result.raise_for_errors()
        places = ("path", "query", "header", "cookie")
        return {
            (place, name): value
            for place in places
            for name, value in getattr(result.parameters, place).items()
        }


class Swagger:
    def __init__(self, document):
        # Not `Spec.from_dict`, which fetches meta-schemas. Without handlers, nothing can be fetched.
        self._spec = Spec(document, config={"use_models": False, "validate_requests": False})
        self._spec.resolver.handlers = {}
        self._spec.resolver.resolve_remote = None

    def parameters(self, request, in_path, parameters):
        def listed(values):
            return {name: items if len(items) > 1 else items[0] for name, items in values.lists()}

        incoming = SimpleNamespace(
            path=in_path, query=listed(request.args), headers=request.headers, form=listed(request.form)
        )
        incoming.files = {name: file.read() for name, file in request.files.items()}
        own = (Param(self._spec, None, p) for p in parameters)
        found = {(p.location, p.name): unmarshal_param(p, incoming) for p in own}
        return {
            key: v.isoformat() if hasattr(v, "isoformat") else v for key, v in found.items() if v is not None
        }


def body(request, meant):
    """The body's value. A form holds only text, so `meant` says which fields to read as JSON or as lists."""
    if request.mimetype not in ("application/x-www-form-urlencoded", "multipart/form-data"):
        data = request.get_data()
        is_json = request.mimetype.endswith("json") and not isinstance(meant, File)
        return json.loads(data) if is_json else data if isinstance(meant, File) else data.decode()
    files = MultiDict([(name, file.read()) for name, file in request.files.items(multi=True)])
    return fields(CombinedMultiDict([request.form, files]), meant)


def fields(given, meant, only=None):
    found = {}
    for name, items in given.lists():
        if only is not None and name not in only:
            continue
        wanted = meant.get(name)
        if isinstance(wanted, list) and len(items) == len(wanted):
            found[name] = list(map(_field, items, wanted))
        else:
            found[name] = _field(items[0], wanted) if len(items) == 1 else items
    return found


def _field(text, wanted):
    return text if isinstance(wanted, str | None) else json.loads(text)
