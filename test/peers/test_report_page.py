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
console.error = console.warn = (...words) => problems.push(words.join(" "));
addEventListener("securitypolicyviolation", (event) => problems.push(event.blockedURI));
</script>"""

DRIVE = """<script>
const set = (id, value) => {
  byId(id).value = value;
  byId(id).dispatchEvent(new Event("input", { bubbles: true }));
};
const press = (key) =>
  document.activeElement.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
const text = (id) => byId(id).textContent;
const row = (index) => [...byId("rows").children[index].children].map((cell) => cell.textContent);
const seen = (() => { STEPS })();
if (/NaN|undefined|Infinity/.test(document.querySelector("main").innerHTML))
  problems.push("a hole");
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
        const circles = document.querySelectorAll("#roofline circle.point").length;
        set("filter", "pruned");
        byId("rows").children[2].click();
        return {
          status, circles, name: text("detail").match(/\\d+/g).slice(0, 3), knobs: row(2)[0],
          reason: row(2)[9], detail: text("detail"), total: data.points.length,
          current: document.querySelectorAll('tr[aria-current="true"]').length,
        };"""
    seen = drive(tmp_path, arguments, steps)
    assert seen["status"] == "best"
    assert seen["circles"] == seen["total"] > 50
    assert ", ".join(seen["name"]) == seen["knobs"]
    assert seen["reason"] and seen["reason"] in seen["detail"]
    assert seen["current"] == 1


def test_the_tile_map_shows_what_grouping_does(tmp_path):
    configs = tmp_path / "configs.json"
    configs.write_text(json.dumps([{"GROUP_M": 1}, {"GROUP_M": 8}]))
    arguments = "tune kernels/matmul.py --set M=4096,N=4096,dtype=fp16 --device h100-sxm".split()
    steps = """
        return data.points.map((point) => {
          select(point);
          set("started", 64);
          const lit = [...byId("tiles").children].filter((cell) => cell.style.fill);
          const count = (axis) => new Set(lit.map((cell) => cell.getAttribute(axis))).size;
          return [point.name.match(/GROUP_M=(\\d)/)[1], [count("y"), count("x")]];
        });"""
    seen = dict(drive(tmp_path, [*arguments, "--configs", configs], steps))
    assert seen == {"1": [2, 32], "8": [8, 8]}


def test_a_measured_tuning_plots_estimates_against_times_in_either_theme(tmp_path):
    arguments = "tune kernels/axpy.py --set n=100000 --device cpu --budget 3".split()
    steps = """
        const shade = (theme) =>
          (set("theme", theme), getComputedStyle(document.body).backgroundColor);
        return {
          plotted: document.querySelectorAll("#accuracy:not([hidden]) circle.measured").length,
          timed: data.points.filter((point) => point.time_s).length,
          reds: ["light", "dark"].map((theme) => Number(shade(theme).match(/\\d+/))),
        };"""
    seen = drive(tmp_path, arguments, steps)
    assert seen["plotted"] == seen["timed"] >= 2
    assert seen["reds"][0] > 200 and seen["reds"][1] < 50


def test_the_keyboard_reaches_all_of_5000_points_whose_names_stay_text(tmp_path):
    name = "</script><img src=x onerror=alert(1)>"
    rows = ["ID,Kernel Name,Metric Name,Metric Unit,Metric Value"]
    for i in range(5000):
        rows.append(f"{i},{name}{i},dram__bytes.sum,byte,{1000 + i}")
        rows.append(f"{i},{name}{i},sm__ops_path_tensor_src_fp16.sum,,{1000 * (i + 1)}")
        rows.append(f"{i},{name}{i},gpu__time_duration.sum,ns,{5000 + i}")
    (tmp_path / "profile.csv").write_text("\n".join(rows))
    arguments = ["roofline", "--ncu", tmp_path / "profile.csv", "--device", "h100-sxm"]
    steps = """
        set("peak", -1);
        document.querySelector('#rows [tabindex="0"]').focus();
        const visited = ["ArrowDown", "PageDown", "End", "ArrowUp", "Home"].map((key) => {
          press(key);
          return document.querySelector("#detail h2").textContent;
        });
        const count = (selector) => document.querySelectorAll(selector).length;
        select(data.points[3000]);
        set("peak", 1);
        const isShort = count("#rows tr") < 500;
        for (const top of [0, 0, 1e9]) {
          byId("scroller").scrollTop = top;
          byId("scroller").dispatchEvent(new Event("scroll"));
        }
        const shown = [...byId("rows").children].map((row) => row.point.index);
        return {
          visited, isShort, circles: count("#roofline circle.point"), images: count("img"),
          grewBothWays: shown[0] < 2800 && shown.at(-1) > 3100 &&
            shown.every((index, offset) => index === shown[0] + offset),
        };"""
    assert drive(tmp_path, arguments, steps) == {
        "visited": [f"{name}{i}" for i in (1, 11, 4999, 4998, 0)],
        "isShort": True,
        "grewBothWays": True,
        "circles": 5000,
        "images": 0,
    }


def test_fusion_a_sweep_and_a_what_if_are_shown(tmp_path):
    arguments = """roofline --peak 20T --bandwidth 1T --launch 5us --set N=1000000 --sweep N=1k:10M
        --work flops=N,bytes=12*N --work flops=N,bytes=12*N --what-if bandwidth=2x
        --fused name=<b>,flops=2*N,bytes=16*N,bandwidth=250G""".split()
    steps = """
        const read = (id) => byId(id).checkVisibility() && text(id);
        return ["fusion", "sweep", "what-if"].map(read);"""
    fusion, sweep, what_if = drive(tmp_path, arguments, steps)
    assert "34 µs at the roof" in fusion and "69 µs predicted" in fusion
    assert "loses from N=125000" in sweep and "The limit of <b> is memory throughout" in sweep
    assert "bandwidth=2x" in what_if
