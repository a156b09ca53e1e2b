"""A build's timings as a page."""

from pathlib import Path

from build_tools._build.timing.timings import Timings


def timeline_page(name: str, timings: Timings) -> str:
    import jinja2

    template = (Path(__file__).with_name("templates") / "timeline.html").read_text()
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    by_tool: dict[str, float] = {}
    for stage in (stage for step in timings.steps for stage in step.stages):
        by_tool[stage.tool] = by_tool.get(stage.tool, 0) + stage.end - stage.start
    return environment.from_string(template).render(name=name, timings=timings, by_tool=by_tool)
