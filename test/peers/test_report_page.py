"""The HTML report, driven in headless Chromium."""

import html
import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BROWSER = shutil.which("chromium") or shutil.which("google-chrome")

pytestmark = pytest.mark.skipif(BROWSER is None, reason="needs Chromium")

WATCH = """<script>
const problems = [];
addEventListener("error", (event) => problems.push(event.message));
addEventListener("securitypolicyviolation", (event) => problems.push(event.blockedURI));
</script>"""

DRIVE = """<script>
const set = (id, value) => {
  byId(id).value = value;
  byId(id).dispatchEvent(new Event("input", { bubbles: true }));
};
const row = (index) => [...byId("rows").children[index].children].map((cell) => cell.textContent);
const seen = (() => { STEPS })();
const loaded = performance.getEntriesByType("resource").length;
document.body.textContent = JSON.stringify({ seen, problems, loaded });
</script>"""


def drive(folder, arguments, steps):
    """Writes a report, runs the JavaScript `steps` in it, and gives what they return."""
    page = folder / "report.html"
    subprocess.run([ROOT / "build/bin/ridge", *arguments, "--html", page], check=True, cwd=ROOT)
    text = page.read_text().replace("<body>", "<body>" + WATCH)
    page.write_text(text.replace("</body>", DRIVE.replace("STEPS", steps) + "</body>"))
    flags = ["--headless", "--no-sandbox", "--disable-background-networking", "--dump-dom"]
    flags += ["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND"]
    command = [BROWSER, *flags, f"--user-data-dir={folder}/profile", page.as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
    result = json.loads(html.unescape(re.search(r"<body>(.*)</body>", dom, re.DOTALL)[1]))
    assert (result["problems"], result["loaded"]) == ([], 0)
    return result["seen"]


def test_sliders_and_presets_classify_the_points_again(tmp_path):
    arguments = "roofline --flops 150G --bytes 1G --peak 100T --bandwidth 1T".split()
    steps = """
        const verdicts = [], note = () => verdicts.push([row(0)[3], row(0)[8]]);
        note();
        set("peak", 1), note();
        set("bandwidth", 1), note();
        byId("restore").click(), note();
        set("device", "h100-sxm"), set("pipe", "tensor_fp16"), note();
        return verdicts;"""
    *plain, preset = drive(tmp_path, arguments, steps)
    assert plain == [
        ["100 TFLOP/s", "compute"],
        ["150 TFLOP/s", "memory"],
        ["200 TFLOP/s", "compute"],
        ["100 TFLOP/s", "compute"],
    ]
    assert preset in (["502 TFLOP/s", "memory"], ["503 TFLOP/s", "memory"])


def test_a_tuning_lists_every_candidate_and_follows_the_selection(tmp_path):
    arguments = "tune kernels/softmax.py --device h100-sxm --budget 3".split()
    steps = """
        const status = row(0)[1];
        set("filter", "pruned");
        byId("rows").children[2].click();
        return {
          status, name: row(2)[0], detail: byId("detail").textContent, total: data.points.length,
          circles: document.querySelectorAll("#roofline circle:not(.ring)").length,
          current: document.querySelectorAll('tr[aria-current="true"]').length,
        };"""
    seen = drive(tmp_path, arguments, steps)
    assert seen["status"] == "best"
    assert seen["circles"] == seen["total"] > 50
    assert seen["detail"].startswith(seen["name"]) and "beyond the budget" in seen["detail"]
    assert seen["current"] == 1
