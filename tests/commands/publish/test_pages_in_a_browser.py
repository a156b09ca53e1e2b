"""The index's page and the timeline, as Chromium lays them out. `chromium` must be on PATH."""

import html
import json
import os
import re
import shutil

import pytest

from helpers.installers import serving
from helpers.wheels import output_of
from helpers.workspace import run_cli

pytestmark = pytest.mark.browser
# A frame, because a browser's window cannot be as narrow as a phone.
FRAME = """<iframe src="PAGE" style="width: WIDTHpx; height: 900px; border: 0" onload="
  const page = this.contentDocument, root = page.documentElement;
  const boxes = [...page.querySelectorAll('body *')].filter(item => item.checkVisibility());
  document.body.textContent = JSON.stringify({
    text: page.body.innerText,
    scrolls: root.scrollWidth > root.clientWidth,
    outside: boxes.filter(item => item.getBoundingClientRect().right > root.clientWidth + 1)
      .map(item => item.outerHTML),
  });"></iframe>"""


def laid_out(page, width):
    frame = FRAME.replace("PAGE", page.name).replace("WIDTH", str(width))
    page.with_name("frame.html").write_text(frame)
    options = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
    options += ["--disable-background-networking", "--disable-component-update"]
    options += ["--no-sandbox"] if os.geteuid() == 0 else []
    options += [f"--user-data-dir={page.parent}/profile", "--dump-dom"]
    with serving(page.parent) as (address, _):
        dom = output_of("chromium", *options, f"{address}/frame.html")
    found = json.loads(html.unescape(re.search(r"<body>(.*)</body>", dom, re.DOTALL)[1]))
    assert (found["scrolls"], found["outside"]) == (False, [])
    return found["text"].replace(address, "ADDRESS")


@pytest.mark.parametrize("width", [360, 1400])
def test_the_index_names_products_the_driver_and_the_command(wheel_of, tmp_path, width):
    for wheel in (
        wheel_of("example", "demo_kernels"),
        wheel_of("linked", "linked"),
    ):
        shutil.copy(wheel.path, tmp_path)
    assert run_cli("index", tmp_path).code == 0
    text = laid_out(tmp_path / "index/index.html", width)
    assert "kernel-wheels install linked --index-url ADDRESS/\n" in text
    assert "pip install --index-url ADDRESS/cuda13.2/ linked" in text
    for phrase in ("H100", "A100", "NVIDIA driver 580 or newer", "compiled and audited, not run"):
        assert phrase in text


@pytest.mark.parametrize("width", [360, 1400])
def test_the_timeline_shows_each_step(warm, width):
    warm.write_fork({f"csrc/{'long_name_' * 8}.cpp": f"int width = {width};"})
    page = warm.build("--timings").path.with_suffix(".timings.html")
    assert "long_name_" in laid_out(page, width)
