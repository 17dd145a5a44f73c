"""Draws Lamella's lead over the best peer, from the results that run.py wrote with --json.

python bench/chart.py results.json docs/performance.svg
"""

import json
import math
import sys
from html import escape
from pathlib import Path

LINE, LABELS, OCTAVE = 15, 370, 70
LEAST, MOST = -1, 5  # powers of two on the axis


def lead_of(result: dict[str, dict[str, dict[str, float]]], ours: float) -> float:
    return min(timing["median"] for timing in result["peers"].values()) / ours


def position(lead: float) -> int:
    return round(LABELS + (min(max(math.log2(lead), LEAST), MOST) - LEAST) * OCTAVE)


def text(x: int, y: int, words: str, anchor: str = "start") -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}">{escape(words)}</text>'


def main() -> None:
    results = map(json.loads, Path(sys.argv[1]).read_text().splitlines())
    leads = {
        f"{result['row']}  {result['case']}": lead_of(result, result["lamella"]["median"])
        for result in results
        if result["peers"]
    }
    width, height = position(2**MOST) + OCTAVE, (len(leads) + 3) * LINE
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        'font-family="sans-serif" font-size="11">',
        '<rect width="100%" height="100%" fill="white"/>',
        text(LABELS - LINE, LINE, "The best peer's time over Lamella's", "end"),
    ]
    for lead in (2.0**power for power in range(LEAST, MOST + 1)):
        parts.append(f'<path d="M{position(lead)} {LINE + 5}V{height}" stroke="#ddd"/>')
        parts.append(text(position(lead), LINE, f"{lead:g}×", "middle"))
    for number, (name, lead) in enumerate(leads.items()):
        y, colour = (number + 2) * LINE + 5, "#2a7ab0" if lead >= 1 else "#c8452f"
        bar = f"M{position(1)} {y - 4}H{position(lead)}"
        parts.append(f'<path d="{bar}" stroke="{colour}" stroke-width="10"/>')
        parts.append(text(LABELS - LINE, y, name, "end"))
        parts.append(text(position(max(lead, 1)) + 4, y, f"{lead:.1f}×"))
    Path(sys.argv[2]).write_text("\n".join([*parts, "</svg>\n"]))


if __name__ == "__main__":
    main()
