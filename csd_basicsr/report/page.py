from importlib.resources import files
from pathlib import Path

from jinja2 import Environment, StrictUndefined

from csd_basicsr.errors import CSDError
from csd_basicsr.report import curves, tables
from csd_basicsr.report.gallery import galleries
from csd_basicsr.runs.records import read_runs
from csd_basicsr.storage.atomic import write_whole


def write_report(folders: list[Path], output: Path) -> None:
    if output.suffix.lower() not in (".html", ".htm"):
        raise CSDError(f"The report is a web page, so {output} should end in .html.")
    runs = read_runs(folders)
    table = tables.score_table(runs)
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    page = environment.from_string(files(__package__).joinpath("page.html").read_text("utf-8")).render(
        runs=runs,
        table=table,
        exports={"Markdown": tables.markdown(table), "LaTeX": tables.latex(table)},
        conventions=tables.conventions(runs),
        charts=curves.charts(runs),
        width=curves.WIDTH,
        height=curves.HEIGHT,
        galleries=galleries(runs),
    )
    write_whole(output, page.encode(errors="replace"))
