"""`ridge-lsp-server`, spoken to as an editor would."""

import json
import re
import subprocess

from harness import ROOT

GOOD = """func.func @kernel() {
  %row = ridge.program_id 0
  return
}"""


def converse(*messages):
    bodies = [json.dumps({"jsonrpc": "2.0"} | message) for message in messages]
    framed = "".join(f"Content-Length: {len(body)}\r\n\r\n{body}" for body in bodies)
    server = ROOT / "build/bin/ridge-lsp-server"
    done = subprocess.run([server], input=framed.encode(), capture_output=True, timeout=60)
    assert done.returncode == 0, done.stderr
    return [json.loads(body) for body in re.split(rb"Content-Length: \d+\r\n\r\n", done.stdout)[1:]]


def opening(uri, text):
    document = {"uri": uri, "languageId": "mlir", "version": 1, "text": text}
    return {"method": "textDocument/didOpen", "params": {"textDocument": document}}


def test_the_server_checks_and_explains_the_dialect():
    place = {"textDocument": {"uri": "file:///good.mlir"}, "position": {"line": 1, "character": 12}}
    _, good, bad, hover, _ = converse(
        {"id": 0, "method": "initialize", "params": {"capabilities": {}}},
        opening("file:///good.mlir", GOOD),
        opening("file:///bad.mlir", GOOD.replace("program_id 0", "program_id 3")),
        {"id": 1, "method": "textDocument/hover", "params": place},
        {"id": 2, "method": "shutdown"},
        {"method": "exit"},
    )
    assert good["params"]["diagnostics"] == []
    (diagnostic,) = bad["params"]["diagnostics"]
    assert diagnostic["range"]["start"]["line"] == 1 and "axis" in diagnostic["message"]
    assert "ridge.program_id" in hover["result"]["contents"]["value"]
