"""Writes the performance page's table, and draws its chart.

Usage: python3 report.py OURS.json PEERS.json CHART.svg
"""

import json
import sys
from math import log2
from pathlib import Path

from compare import leads_over

LEFT, TOP, ROW, PER_DOUBLING, DOUBLINGS = 150, 50, 14, 90, 7


def chart(leads: dict[str, tuple[float, float]], device: str) -> str:
    """Each row's lead over the fastest peer and over eager PyTorch, on a logarithmic scale."""

    def x(lead: float) -> float:
        return round(LEFT + 20 + PER_DOUBLING * log2(lead), 1)

    width, bottom = x(2**DOUBLINGS) + 30, TOP + ROW * len(leads)
    shapes = [
        f'<rect width="{width}" height="{bottom + 10}" fill="white"/>',
        f'<text x="10" y="18" font-size="13">Times as fast as <tspan fill="#0b5cad">● the fastest'
        f' peer</tspan> and <tspan fill="#c2570c">○ eager PyTorch</tspan>, on an {device}</text>',
    ]
    for lead in (2**power for power in range(DOUBLINGS + 1)):
        shapes.append(f'<path d="M{x(lead)} {TOP - 6}V{bottom}" stroke="#ccc"/>')
        shapes.append(f'<text x="{x(lead)}" y="{TOP - 10}" text-anchor="middle">{lead}×</text>')
    for place, name in enumerate(sorted(leads, key=leads.__getitem__, reverse=True)):
        (best, eager), y = leads[name], TOP + ROW * place + ROW // 2
        shapes += [
            f'<text x="{LEFT}" y="{y + 4}" text-anchor="end">{name}</text>',
            f'<path d="M{x(1)} {y}H{x(eager)}" stroke="#999"/>',
            f'<circle cx="{x(eager)}" cy="{y}" r="4.5" fill="white" stroke="#c2570c"/>',
            f'<circle cx="{x(best)}" cy="{y}" r="3" fill="#0b5cad"/>',
        ]
    frame = f'viewBox="0 0 {width} {bottom + 10}" font-family="sans-serif" font-size="11"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {frame}>', *shapes, "</svg>\n"])


def main() -> None:
    ours, peers = (json.loads(Path(name).read_text()) for name in sys.argv[1:3])
    leads = {}
    print("| Row | ms | GB/s | Over eager PyTorch | Over the fastest peer |")
    print("|---|--:|--:|--:|--:|")
    for name, peer in peers["rows"].items():
        ms = ours["rows"][name]["ms"]
        best, eager = leads[name] = leads_over(peer, ms)
        rate = peer["bytes"] / ms / 1e6
        print(f"| {name} | {ms:.3f} | {rate:.0f} | {eager:.2f} | {best:.2f} |")
    Path(sys.argv[3]).write_text(chart(leads, ours["device"]), encoding="utf-8")


if __name__ == "__main__":
    main()
