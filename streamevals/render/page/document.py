"""Filling in the template."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache, partial
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from streamevals.formatting import slice_text
from streamevals.metrics import estimates
from streamevals.metrics.declaration import Statistics
from streamevals.render import layout, text
from streamevals.render.page import (
    about,
    classes,
    curves,
    distributions,
    groups,
    incidents,
    periods,
    summary,
)
from streamevals.render.page.destination import write_page
from streamevals.render.page.grids import OPENING_ROWS, STILL_ROWS, WORSE_NOTE
from streamevals.render.page.live import LivePage
from streamevals.render.page.newest import newest_figures
from streamevals.render.page.ratios import ratio_section
from streamevals.render.subject import Subject
from streamevals.results.overview import Overview
from streamevals.results.report import Report
from streamevals.state.files import FilePath


def render(
    overview: Overview,
    live: LivePage | None = None,
    *,
    metrics: Sequence[str] | None = None,
    subject: Subject | None = None,
) -> str:
    """The whole page. `metrics` are the ones to lead with, and to give for each group."""
    report = _with_all_statistics(overview.overall)
    width = overview.groups.width if overview.groups is not None else None
    leading = list(metrics or _headline(report))
    if overview.groups and (order := overview.groups.sorted_by) and order not in ("n", *leading):
        leading.insert(0, order)
    charted = _with_watched(leading, live, report) if live else leading
    views = groups.views_of(overview.groups)
    grids, panes = groups.group_grids(overview, views, charted), views.get("panes")
    subject = subject or Subject()
    outputs = classes.output_names(report, subject)
    ratios = ratio_section(overview.ratios, metrics) if overview.ratios else None
    data = {
        "scores": curves.score_charts(report),
        "calibration": curves.calibration_chart(report),
        "errors": distributions.error_charts(report, outputs),
        "predictions": distributions.prediction_chart(report),
        "predicted": distributions.predicted_class_grid(report),
        "groups": grids,
        "ratios": {card.name: card.grid for card in ratios.cards} if ratios else {},
        "leading": charted,
        "classes": classes.class_grid(report),
        "outputs": classes.output_grid(report, outputs, leading),
        "openingRows": OPENING_ROWS,
        "stillRows": STILL_ROWS,
        "worseNote": WORSE_NOTE,
        "unit": "weight" if about.is_weighted(report) else "rows",
        "time": periods.time_axis(panes, live.open_pane if live else None) if panes else None,
        "incidents": incidents.marks(live.alerts, width) if live else [],
        "limits": live.limits if live else [],
        "refresh": live and live.refresh_seconds,
    }
    tiled = [name for name in charted if name != "n"]
    readings = summary.readings(report, tiled)
    if text.is_unlabelled(report) and "labelled_share" not in tiled:
        readings.pop("labelled_share", None)
    return filled(
        "page.html.jinja",
        report=report,
        live=live,
        data=data,
        facts=summary.facts(overview, grids),
        sources=about.sources(subject, report),
        made=summary.utc(datetime.now(UTC)),
        readings=readings,
        ratios=ratios,
        newest=newest_figures(panes, tiled, live.open_pane) if live and panes else [],
        entries=partial(incidents.entries, charted=charted if panes else (), width=width),
        noun=periods.noun(width) if width else None,
        zone=(width and width.zone) or "UTC",
        clock_text=partial(periods.clock_text, width=width),
        has_rows=bool(views or text.rows_of(report)),
        undefined=layout.undefined(report, list(report)),
        estimates=estimates,
        summary=summary,
        mistakes=layout.mistakes,
        chart_library=chart_library,
    )


def filled(template: str, **values: Any) -> str:
    page = _environment().get_template(template).render(asset=_asset, **values)
    return page.encode(errors="backslashreplace").decode()  # a lone surrogate has no UTF-8


def _with_all_statistics(report: Report) -> Report:
    """An accumulator's report makes each when it is named, and the page looks through them all."""
    made = Statistics({name: report.statistics[name] for name in report.statistics.names()})
    return Report(report.metrics, made, report.n).of_group(report.key, report.start)


def _headline(report: Report) -> list[str]:
    """With no labels so far, what is known of the predictions comes first."""
    names = text.headline(report)
    if report.n or "predictions" not in report:
        return names
    known = [name for name in ("predictions", "mean_score") if name in report]
    return list(dict.fromkeys([*known, *names]))


def _with_watched(leading: Sequence[str], live: LivePage, report: Report) -> list[str]:
    """An incident may outlast its metric, as when the monitor restarts with no reference."""
    alerted = [alert.metric for alert in live.alerts if alert.metric]
    found = []
    for name in dict.fromkeys(["predictions", *live.metrics, *leading, "mean_score", *alerted]):
        with suppress(KeyError):
            found.append(name if name == "n" else report.metric(name).name)
    return found


def save_page(
    overview: Overview,
    path: FilePath | None,
    metrics: Sequence[str] | None = None,
    subject: Subject | None = None,
) -> str:
    """The page. With `path`, it is also written there."""
    page = render(overview, metrics=metrics, subject=subject)
    if path is not None:
        write_page(path, page)
    return page


@cache
def chart_library() -> str:
    """plotly.js, as its makers ship it in their Python package."""
    return (files("plotly") / "package_data" / "plotly.min.js").read_text(encoding="utf-8")


@cache
def _asset(name: str) -> str:
    return (files(__package__) / "assets" / name).read_text(encoding="utf-8")


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__, "assets"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    environment.filters["thousands"] = "{:,}".format
    environment.filters["slice_text"] = slice_text
    environment.filters["file_name"] = about.file_name
    return environment
