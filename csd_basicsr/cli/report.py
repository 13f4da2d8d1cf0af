"""Compare runs on one self-contained web page."""

import argparse
import re
from pathlib import Path

from csd_basicsr import __version__
from csd_basicsr.errors import CSDError
from csd_basicsr.paths import user_path

SIGNATURE = f"\n<!-- Written by csd_basicsr {__version__} -->\n"

# The marks of a page from a version that kept no record of its reports.
IN_EARLIER_REPORTS = b"content=\"default-src 'none'; img-src data:;", b"<body>\n<h1>Comparison of runs</h1>"
END_OF_EARLIER_REPORTS = b"</script>\n</body>\n</html>"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "runs", type=user_path, nargs="+", metavar="RUN", help="a folder under results/ or experiments/"
    )
    parser.add_argument("-o", "--output", type=user_path, default=Path("report.html"), help="default: %(default)s")
    parser.add_argument(
        "--zoom",
        type=_parse_zoom,
        action="append",
        default=[],
        metavar="IMAGE=X,Y,SIDE",
        help="the square to enlarge in that image, by its left, top and side in pixels (default: the most detailed)",
    )


def _parse_zoom(text: str) -> tuple[str, tuple[int, int, int]]:
    """Return the image's name, and the square's left, top and side, from the value of one `--zoom`."""
    match = re.fullmatch(r"(.+)=(\d+),(\d+),([1-9]\d*)", text)
    if not match:
        raise argparse.ArgumentTypeError(f"{text} should look like 780=120,40,96")
    image, left, top, side = match.groups()
    return image, (int(left), int(top), int(side))


def run(flags: argparse.Namespace) -> None:
    from csd_basicsr.report.page import render_report
    from csd_basicsr.storage.ownership import Kind

    output = flags.output
    if output.suffix.lower() not in (".html", ".htm"):
        raise CSDError(f"The report is a web page, so {output} should end in .html.")
    reports = Kind("report", _is_earlier_report)
    reports.check(output)
    page = render_report(flags.runs, dict(flags.zoom)) + SIGNATURE
    reports.write(output, page.encode(errors="replace"))
    print(f"Wrote {output}")


def _is_earlier_report(path: Path) -> bool:
    """Say whether this is the page of a version that kept no record of it. Those ended without a signature."""
    page = path.read_bytes()
    return all(part in page for part in IN_EARLIER_REPORTS) and page.endswith(END_OF_EARLIER_REPORTS)
