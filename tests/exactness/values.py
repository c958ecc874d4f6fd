"""Seeded values for a document's own schemas. Nothing here uses Routebus."""

import math
import re

import jsonschema
import openapi_schema_validator
import referencing
from referencing.jsonschema import DRAFT4, DRAFT202012
from rstr.xeger import Xeger

TEXTS = ["plain", "two words", "a&b=c", "50%25 + 1?", "é漢😀", 'say "hi"', "x;y#z", "007", "true", "[k]"]
_ATTEMPTS = 40
_DEPTH = 4


class NoValueError(Exception):
    """No valid value was found, which most often means that the schema contradicts itself."""


class File(str):
    """Text to a validator, and bytes to a server."""

    content = b"\x89PNG\r\n\x00\xff--\r\n"


class Values:
    def __init__(self, document, random):
        self._document, self._random = document, random
        self._strings = Xeger(random)
        version = str(document.get("openapi", "2"))[:3]
        kinds = {"2": jsonschema.Draft4Validator, "3.0": openapi_schema_validator.OAS30WriteValidator}
        resource = (DRAFT4 if version in kinds else DRAFT202012).create_resource(document)
        resolver = referencing.Registry().with_resource("", resource).resolver()
        self._validator = kinds.get(version, jsonschema.Draft202012Validator)({}, _resolver=resolver)

    def follow(self, node):
        while isinstance(node, dict) and "$ref" in node:
            target = self._document
            for token in node["$ref"].split("/")[1:]:
                target = target[token.replace("~1", "/")]
            node = target | {key: value for key, value in node.items() if key != "$ref"}
        return node if isinstance(node, dict) else {}

    def valid(self, schema, *, share, texts=TEXTS, nulls=True):
        """`share` is the chance of each optional property."""
        self._texts, self._nulls = texts, nulls
        if self.follow(schema).get("type") == "file" or self.follow(schema).get("format") == "binary":
            return File()
        for attempt in range(_ATTEMPTS):
            self._share = share * (1 - attempt / _ATTEMPTS)
            value = self._any(schema, 0)
            # OpenAPI gives an empty parameter no meaning.
            if (nulls or value != "") and self._validator.evolve(schema=schema).is_valid(value):
                return value
        raise NoValueError

    def _flat(self, schema):
        """With its `allOf` and one of its variants merged in."""
        flat = dict(self.follow(schema))
        members = list(flat.pop("allOf", ()))
        for key in ("oneOf", "anyOf"):
            if choices := [c for c in flat.pop(key, ()) if self._nulls or c.get("type") != "null"]:
                members.append(self._random.choice(choices))
        for member in map(self._flat, members):
            properties = flat.get("properties", {}) | member.get("properties", {})
            required = [*flat.get("required", ()), *member.get("required", ())]
            flat = flat | member | ({"properties": properties} if properties else {}) | {"required": required}
        return flat

    def _any(self, schema, depth):
        schema, random = self._flat(schema), self._random
        if "const" in schema or schema.get("enum"):
            return schema["const"] if "const" in schema else random.choice(schema["enum"])
        kind = schema.get("type") or (
            "object" if "properties" in schema else "array" if "items" in schema else ""
        )
        if isinstance(kind, list):
            kind = random.choice([name for name in kind if self._nulls or name != "null"])
        if kind == "null" or (self._nulls and schema.get("nullable") and depth and random.random() < 0.2):
            return None
        if kind == "object":
            return self._object(schema, depth)
        if kind == "array":
            fewest = max(schema.get("minItems", 0), 0 if self._nulls or depth > _DEPTH else 1)
            most = fewest if depth > _DEPTH else min(schema.get("maxItems", math.inf), fewest + 2)
            return [self._any(schema.get("items"), depth + 1) for _ in range(random.randint(fewest, most))]
        if kind == "boolean":
            return random.random() < 0.5
        return self._number(schema, kind) if kind in ("integer", "number") else self._text(schema)

    def _object(self, schema, depth):
        properties = schema.get("properties", {})
        chosen = [name for name in properties if depth < _DEPTH and self._random.random() < self._share]
        made = {
            name: self._any(properties.get(name), depth + 1)
            for name in dict.fromkeys([*schema.get("required", ()), *chosen])
            if not self.follow(properties.get(name)).get("readOnly")
        }
        others = schema.get("additionalProperties", not properties)
        if others is not False and not properties and depth < _DEPTH:
            made["key"] = self._any(others, depth + 1)
        return made

    def _number(self, schema, kind):
        low = schema.get("minimum", schema.get("exclusiveMinimum", min(0, schema.get("maximum", 0))))
        high = schema.get("maximum", low + 1000)
        if kind == "integer":
            return self._random.randint(math.ceil(low), math.floor(high))
        return self._random.uniform(low, high)

    def _text(self, schema):
        if schema.get("format") == "binary":
            return File()
        if "pattern" in schema:
            try:
                return self._strings.xeger(schema["pattern"])
            except re.error:
                raise NoValueError from None
        formats = {"date": "2031-04-09", "date-time": "2031-04-09T10:00:00+02:00", "byte": "aGk="}
        text = formats.get(schema.get("format")) or self._random.choice(self._texts)
        return text.ljust(schema.get("minLength", 0), "x")[: schema.get("maxLength")]
