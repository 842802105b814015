"""Every measure of speed, beside its peer and its target."""

import argparse
import json
import sys
from importlib import import_module

from rich.console import Console
from rich.table import Table


def pair(times):
    median, tail = (times.get(key, times.get(f"{key}_us")) for key in ("median", "p99"))
    return f"{times['p50'] if median is None else median:.1f} / {tail:.1f} µs"


def law(figures):
    beside, result = (
        f"{pair(figures['compiled'])} compiled law",
        f"{figures['speedup']:.1f}× faster",
    )
    yield "The law's terms alone", pair(figures["ours"]), beside, result, ""


def requests(figures):
    for name, label, target in ("tight", "A tick that takes a servo", "1×"), ("cold", "  cold", ""):
        row = figures[name]
        beside, result = f"{pair(row['peer'])} compiled law", f"{row['ratio']:.2f}× the time"
        yield label, pair(row["servo"]), beside, result, target
    each, slowest, ratio = figures["each_us"], figures["slowest"], figures["slowest_ratio"]
    times = f"{each[slowest]:.0f} µs", f"{each[slowest] / ratio:.1f} µs an idle tick"
    yield f"Slowest request: {slowest}", *times, f"{ratio:.0f}× the time", "10×"


def tick(figures):
    for name, label in ("free", "A tick without a request"), ("limited", "  at a limit"):
        ours, beside = figures[name], f"{pair(figures['peer_law'])} compiled law"
        yield label, pair(ours), beside, f"{ours['ratio']:.2f}× the time", ""
    two, one = figures["two_arms"], f"{pair(figures['one_arm'])} one"
    yield "  two OpenArms", pair(two), one, f"{two['ratio']:.2f}× the time", "2.2×"


def clearance(figures):
    peer = f"{pair(figures['compiled_law'])} compiled law"
    for count in 8, 32, 64:
        ours = figures[f"panda_{count}"]
        result = f"{ours['ratio']:.2f}× the time", "2.5×" if count == 8 else ""
        yield f"{count} obstacles, {ours['pairs']} pairs", pair(ours), peer, *result
    two, peer = figures["two_arms"], f"{pair(figures['mink'])} mink"
    yield (
        f"Two arms, {two['pairs']} pairs",
        pair(two),
        peer,
        f"{1 / two['ratio']:.1f}× faster",
        "10×",
    )


def operational_inertia(figures):
    for count, row in figures["beside_pinocchio"].items():
        result = f"{row['speedup']:.1f}× faster", f"{row['target']:g}×"
        yield f"Λ, {count} joints", pair(row["ours"]), f"{pair(row['peer'])} pinocchio", *result


def lateness(figures):
    for condition in "idle", "loaded":
        row = figures[condition]
        beside, result = "needs cyclictest and real-time rights", ""
        if row["cyclictest_us"]:
            beside, result = (
                f"{pair(row['cyclictest_us'])} cyclictest",
                f"{row['p99_ratio']}× at p99",
            )
        yield f"Lateness, {condition}", pair(row["loop_us"]), beside, result, "1.5×"


def latency(figures):
    ours, beside = pair(figures["setpoint_to_state_us"]), pair(figures["round_trip_us"])
    result = f"{figures['p50_ratio']:.2f}× the time"
    yield "Setpoint to state", ours, f"1 ms + {beside} ZeroMQ", result, "1.5×"


def damiao(figures):
    row = figures["socketcan"]
    beside, result = f"{pair(row['python_can_us'])} python-can", f"{row['ratio']:.2f}× the time"
    yield "Damiao driver", pair(row["driver_us"]), beside, result, "1.3×"


def highest_rate(figures):
    missed, highest = figures["missed_share"][4000], figures["highest_rate_hz"]
    shares = f"{missed['loop']:.2%} at 4 kHz", f"{missed['empty_loop']:.2%} an empty loop"
    yield (
        "Highest rate, 0.1% missed",
        *shares,
        f"{highest} Hz" if highest else "below those tried",
        "4 kHz",
    )


def lockstep(figures):
    ours = f"{figures['mujoco']['median']:.0f}× on mujoco"
    yield "Lockstep", ours, "real time", f"{figures['sim']['median']:.0f}× on sim", "30×"


def learning(figures):
    step = figures["step"]
    ours, beside = f"{step['ours_us']:.0f} µs", f"{step['peer_us']:.0f} µs by hand on 0.1.0"
    yield "A step of Reach-v0", ours, beside, f"{step['speedup']:.1f}× faster", "3×"


def minute(figures):
    missed = f"{figures['missed_ticks']} missed of {figures['ticks']}"
    yield "A minute live", missed, "", f"{1e3 * figures['position_rms_m']:.2f} mm RMS", "1 mm"
    yield "Warm start", "", "", f"{figures['start_to_holding_s']} s", "4 s"


def records(figures):
    result = "{seconds} s, {peak_mb} MB".format(**figures["plot"])
    yield "Plot a record", f"{figures['ticks']} ticks", "", result, "20 s, 1 GB"


def flood(figures):
    ours, idle = ("{missed} missed of {ticks}".format(**figures[run]) for run in ("flood", "idle"))
    result = (
        f"{figures['memory_growth_kb']['loop']:+} kB, {figures['loop_collections']} collections"
    )
    yield "Loop under a flood", ours, f"{idle} idle", result, "none"


def soak(figures):
    four = figures["four_arms"]
    times = f"{four['four_us']:.0f} µs", f"{four['one_us']:.0f} µs one"
    yield "Four YAMs, with bus work", *times, f"{four['ratio']:.2f}× the time", "4.4×"
    growth = ", ".join(f"{name} {kb:+} kB" for name, kb in figures["memory_growth_kb"].items())
    missed = f"{figures['missed_ticks']} missed of {figures['ticks']}"
    yield "Two arms, recorded and viewed", missed, "", growth, "flat"


def first_start(figures):
    times = f"{figures['ours_s']:.0f} s", f"{figures['peer_s']:.0f} s release 0.1.0"
    result = f"{figures['ratio']:.2f}× the time, {figures['processor_ratio']:.2f}× the work"
    yield f"First start, on {figures['cores']} cores", *times, result, "0.75×"


# Each gives the table's rows for the module of its name.
QUICK = law, tick, requests, clearance, operational_inertia, lateness, latency, damiao
QUICK += highest_rate, lockstep
LONG = learning, minute, records, flood, soak, first_start
ALL = {rows.__name__: rows for rows in (*QUICK, *LONG)}


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"only these, of: {', '.join(ALL)}")
    parser.add_argument("--quick", action="store_true", help="about a minute, in place of 35")
    parser.add_argument("--json", action="store_true", help="print every figure as one object")
    options = parser.parse_args()
    if unknown := set(options.names) - set(ALL):
        parser.error(f"there is no {unknown.pop()!r}; choose from {', '.join(ALL)}")
    figures = {}
    for name in options.names or list(ALL)[: len(QUICK) if options.quick else None]:
        print(f"Measuring {name} ...", file=sys.stderr)
        figures[name] = import_module(f"benchmarks.{name}").measure(options.quick)
    if options.json:
        print(json.dumps(headlines(figures) | figures))
        return
    table = Table("Measure", "Median / p99", "Beside", "Result", "Target")
    for name, measured in figures.items():
        for row in ALL[name](measured):
            table.add_row(*row)
    Console(width=None if sys.stdout.isatty() else 130).print(table)


def headlines(figures):
    found = {"law_speedup": figures["law"]["speedup"]} if "law" in figures else {}
    if "tick" in figures:
        found["tick_vs_peer_law"] = figures["tick"]["free"]["ratio"]
        found["tick_with_limits_vs_peer_law"] = figures["tick"]["limited"]["ratio"]
    if "requests" in figures:
        found["servo_tick_vs_compiled_peer"] = figures["requests"]["tight"]["ratio"]
        found["slowest_request_vs_idle_tick"] = figures["requests"]["slowest_ratio"]
    if "clearance" in figures:
        found["clearance_tick_vs_compiled_peer"] = figures["clearance"]["panda_8"]["ratio"]
        found["two_arm_speedup_over_mink"] = 1 / figures["clearance"]["two_arms"]["ratio"]
    return found


if __name__ == "__main__":
    main()
