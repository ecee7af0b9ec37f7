"""The page that describes the API, from its OpenAPI file."""

import json
from dataclasses import dataclass
from typing import Any

from fastapi import APIRouter, Request, Response

from node.web.access import Viewer
from node.web.rendering import page

router = APIRouter()

Schema = dict[str, Any]


@dataclass(frozen=True)
class Field:
    name: str
    values: str
    description: str


@router.get("/reference")
def reference(request: Request, _: Viewer) -> Response:
    api = request.app.openapi()
    routes = [
        {"path": path, "method": method.upper(), **_route(route, api["components"]["schemas"])}
        for path, methods in api["paths"].items()
        for method, route in methods.items()
    ]
    return page(request, "reference", routes=routes)


def _route(route: Schema, named: dict[str, Schema]) -> dict[str, Any]:
    bodies = route.get("requestBody", {}).get("content", {})
    status, answer = min(route["responses"].items())
    return {
        "tag": route["tags"][0],
        "description": route["description"],
        "roles": [role for each in route.get("security", ()) for roles in each.values() for role in roles],
        "parameters": [
            Field(each["name"], _values(each["schema"], named, each["required"]), each.get("description", ""))
            for each in route.get("parameters", ())
        ],
        "body_types": list(bodies),
        "body": _fields(bodies, named),
        "status": status,
        "answer_types": list(answer.get("content", {})),
        "answer": _fields(answer.get("content", {}), named),
    }


def _fields(content: Schema, named: dict[str, Schema]) -> list[Field]:
    schema = content.get("application/json", {}).get("schema", {})
    record = _alternatives(schema.get("items", schema), named)[0]
    return [
        Field(name, _values(each, named, name in record.get("required", ())), each.get("description", ""))
        for name, each in record.get("properties", {}).items()
    ]


def _alternatives(schema: Schema, named: dict[str, Schema]) -> list[Schema]:
    return [
        named[each["$ref"].rpartition("/")[2]] if "$ref" in each else each
        for each in schema.get("anyOf", [schema])
    ]


def _values(schema: Schema, named: dict[str, Schema], is_required: bool) -> str:
    default = (
        f"; {json.dumps(schema['default'])} by default" if schema.get("default") not in (None, "") else ""
    )
    return _type(schema, named) + ("" if is_required else default or "; optional")


def _type(schema: Schema, named: dict[str, Schema]) -> str:
    def one(each: Schema) -> str:
        if "enum" in each:
            return " | ".join(map(str, each["enum"]))
        if "prefixItems" in each:
            return f"[{', '.join(_type(item, named) for item in each['prefixItems'])}]"
        if "items" in each:
            return f"list of {_type(each['items'], named)}"
        return str(each["title"] if "properties" in each else each.get("format") or each.get("type", "any"))

    return " or ".join(map(one, _alternatives(schema, named)))
