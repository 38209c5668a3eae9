"""Writes Great Expectations' (GX's) Data Docs, as pages that work offline and request nothing."""

import html
import json
import shutil
from collections.abc import Iterable
from pathlib import Path
from string import Template
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import quote, unquote

from jinja2 import Environment, FileSystemLoader
from markupsafe import Markup, escape

from counterhouse.expectations.checkpoint import as_gx_suite, context_lock, load_gx, physics_suite
from counterhouse.warehouse.schemas import Row

_HTML_PARAMS = ("html_success_icon", "formatted_json")  # GX's renderers put markup into these


class OfflineView:
    """Takes the place of GX's views, which load scripts, styles and a logo from the network, and trust users' text."""

    def __init__(self) -> None:
        loader = FileSystemLoader(Path(__file__).parent)
        environment = Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
        environment.filters |= {"filled": _filled, "from_json": json.loads, "quoted": _quoted}
        self._page = environment.get_template("data_docs.html")

    def render(self, document: Any, **_options: object) -> str:
        return self._page.render(document.to_json_dict(), html_params=_HTML_PARAMS)


def write_data_docs(validations: Iterable[Row], folder: Path) -> None:
    """Writes Data Docs of stored validations. They are built elsewhere first, as GX empties the folder that it uses."""
    gx = load_gx()
    from great_expectations.core.expectation_validation_result import expectationSuiteValidationResultSchema
    from great_expectations.data_context.types import resource_identifiers as identifiers

    with context_lock, TemporaryDirectory(prefix="counterhouse-") as scratch:
        context = gx.get_context(mode="file", project_root_dir=scratch)
        suites = {suite["name"]: suite for suite in [physics_suite()]}
        for validation in validations:
            suite, result = json.loads(validation["suite"]), json.loads(validation["result"])
            suites[suite["name"]] = suite
            for outcome in result["results"]:
                outcome["result"] = _unescaped(outcome["result"])
            key = identifiers.ValidationResultIdentifier(
                identifiers.ExpectationSuiteIdentifier(suite["name"]),
                gx.RunIdentifier("night", validation["validated_at"]),
                "observations",
            )
            context.validation_results_store.set(key, expectationSuiteValidationResultSchema.load(result))
        for suite in suites.values():
            context.suites.add(as_gx_suite(suite))
        site = Path(scratch, "site")
        context.add_data_docs_site("counterhouse", _site_config(site))
        context.build_data_docs(["counterhouse"])
        shutil.rmtree(site / "static")  # GX's fonts and images, which no page uses
        shutil.copytree(site, folder, dirs_exist_ok=True)


def _site_config(site: Path) -> Row:
    view = {"view": {"module_name": __name__, "class_name": OfflineView.__name__}}
    page = {"renderer": {"module_name": "counterhouse.expectations.findings_page", "class_name": "FindingsPage"}}
    return {
        "class_name": "SiteBuilder",
        "store_backend": {"class_name": "TupleFilesystemStoreBackend", "base_directory": str(site)},
        "site_index_builder": {"class_name": "DefaultSiteIndexBuilder"} | view,
        "site_section_builders": dict.fromkeys(("expectations", "profiling"), view) | {"validations": view | page},
    }


def _unescaped(result: Any) -> Any:
    """The text in a result is stored with HTML's escapes, and the view would escape it a second time."""
    if isinstance(result, dict):
        return {key: _unescaped(value) for key, value in result.items()}
    if isinstance(result, list):
        return list(map(_unescaped, result))
    return html.unescape(result) if isinstance(result, str) else result


def _quoted(path: str) -> str:
    """GX quotes the paths on its index, but not those on other pages."""
    return quote(unquote(path))


def _filled(template: str, params: dict[str, Markup]) -> Markup:
    """Puts parameters, which are HTML already, into one of GX's `$name` templates, which is text."""
    text = escape(template.strip()).replace("\n", Markup("<br>"))
    return Markup(Template(str(text).replace("$$", "$$$$")).safe_substitute(params))
