"""Times the ranking of a mixture-of-experts GEMM's configurations on real routing tables.

It fails if 4,096 tokens take 5 s or more, or ten times as many over ten times as long.
"""

import json
import subprocess
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TOKENS, LIMIT_SECONDS = 4096, 5


def rank(tokens: int, layer: str) -> float:
    command = [str(ROOT / "build/bin/ridge"), "tune", str(ROOT / "kernels/moe_gemm.py"), "--json"]
    command += ["--device", "h100-sxm", "--set", f"tokens={tokens},{layer}"]
    start = time.perf_counter()
    output = subprocess.run(command, check=True, capture_output=True).stdout
    seconds = time.perf_counter() - start
    count = len(json.loads(output)["configs"])
    print(f"{count} configurations, {tokens:6} tokens, {layer}: {seconds:.2f} s (measured)")
    return seconds


if __name__ == "__main__":
    passes = True
    for layer in "experts=8,top_k=2,N=7168,K=4096", "experts=128,top_k=8,N=1536,K=2048":
        few, many = rank(TOKENS, layer), rank(10 * TOKENS, layer)
        passes &= few < LIMIT_SECONDS and many <= 10 * few
    raise SystemExit(0 if passes else "a target is missed")
