"""The files that start services. Only labels and quoted values may go into them."""

import json

import jinja2


def _yaml(value: object) -> str:
    """A JSON string is a YAML string. Compose reads $$ as a dollar sign."""
    return json.dumps(str(value), ensure_ascii=False).replace("$", "$$")


_ENVIRONMENT = jinja2.Environment(
    loader=jinja2.PackageLoader(__name__, "."),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
    auto_reload=False,
)
_ENVIRONMENT.filters["yaml"] = _yaml


def render(name: str, **values: object) -> str:
    return _ENVIRONMENT.get_template(f"{name}.jinja").render(values)
