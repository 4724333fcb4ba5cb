"""`make bench`. Prints medians with their range, and ratios from the same run. Linux only."""

import argparse
import signal
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

from prometheus_client import CollectorRegistry, Metric, generate_latest
from prometheus_client.parser import text_string_to_metric_families
from prometheus_client.registry import Collector

from benchmarks.incident import measure_incident
from benchmarks.latency import measure_latency
from benchmarks.neighbour import compare_neighbours
from benchmarks.peer import blackbox_cpu
from benchmarks.released import released_command
from benchmarks.rig import MIB, Rig, cpu_seconds, mebibytes, milliseconds, ratio, rig, timed_scrape
from benchmarks.rules import compare_rules
from exporter.polling.schedule import DRIFT
from exporter.simulator.world import Org, World
from harness.exporter import COMMAND, Exporter, principal_for, write_config
from harness.processes import http, wait_for
from harness.upstream import Upstream

INTERVAL = 10
ON_TIME_SECONDS = 0.5


@dataclass
class Rounds:
    cpu: list[float] = field(default_factory=list)  # seconds for each principal polled
    on_schedule: float = 0
    peak: float = 0

    def __str__(self) -> str:
        return f"CPU {milliseconds(self.cpu)}, peak {self.peak:,.0f} MiB, {self.on_schedule:.2%} on schedule"


def measure(bench: Rig, exporter: Exporter, interval: float, rounds: int, *, changing: bool = False) -> Rounds:
    """Measure some rounds. A round is one interval with one gzip scrape, since the peer's CPU also covers a scrape."""
    interval *= 1 + DRIFT
    if changing:
        http.post(f"{bench.url}/change").raise_for_status()
        time.sleep(interval)  # or some first replies would equal the last unchanging one
    marks = [(time.monotonic(), cpu_seconds(exporter))]
    for _ in range(rounds):
        time.sleep(interval / 2)
        timed_scrape(exporter, "gzip")
        time.sleep(max(marks[-1][0] + interval - time.monotonic(), 0))
        marks.append((time.monotonic(), cpu_seconds(exporter)))
    http.delete(f"{bench.url}/change").raise_for_status()
    failures = http.get(f"{exporter.url}/metrics", params={"name[]": "corespeed_exporter_poll_failures_total"}).text
    if any(sample.value for family in text_string_to_metric_families(failures) for sample in family.samples):
        raise RuntimeError(f"reads failed, so the figures would mean nothing:\n{failures}")

    result = Rounds(peak=mebibytes(exporter))
    for (start, before), (end, after) in pairwise(marks):
        result.cpu.append((after - before) / (bench.requests(start, end) / 2))
    # Each read is held to the one before it. One that has not come yet is late, once it is overdue.
    start, end = marks[0][0], marks[-1][0]
    gaps = [
        later - earlier for times in bench.arrivals() for earlier, later in pairwise([*times, end]) if later > start
        if later != end or later - earlier > interval + ON_TIME_SECONDS
    ]  # fmt: skip
    result.on_schedule = sum(gap <= interval + ON_TIME_SECONDS for gap in gaps) / len(gaps)
    return result


def scrapes(exporter: Exporter, encoding: str) -> tuple[list[float], int]:
    results = []
    for _ in range(15):
        time.sleep(0.7)
        results.append(timed_scrape(exporter, encoding))
    return [seconds for seconds, _ in results], results[-1][1]


def library_times(text: str) -> list[float]:
    """Time `generate_latest` alone, on series that are already built."""
    families = list(text_string_to_metric_families(text))

    class Prebuilt(Collector):
        def collect(self) -> list[Metric]:
            return families

    registry = CollectorRegistry()
    registry.register(Prebuilt())
    times = []
    for _ in range(5):
        start = time.perf_counter()
        generate_latest(registry)
        times.append(time.perf_counter() - start)
    return times


def headline(rounds: int) -> Rounds:
    with rig() as bench:
        exporter = bench.exporter(1000, INTERVAL)
        ours = measure(bench, exporter, INTERVAL, rounds)
        print(f"1,000 principals: {ours}")
        (plain, size), (zipped, zipped_size) = scrapes(exporter, "identity"), scrapes(exporter, "gzip")
        changing = measure(bench, exporter, INTERVAL, rounds, changing=True)
        text = http.get(f"{exporter.url}/metrics").text
        incident = _wide_incident(bench, exporter, rounds)
        exporter.popen.kill()
        library, peer = library_times(text), blackbox_cpu(bench, 1000, INTERVAL, rounds)
    series = sum(not line.startswith("#") for line in text.splitlines())
    print(f"  blackbox_exporter: CPU {milliseconds(peer)}; ours is {ratio(ours.cpu, peer):.2f}x")
    print(f"  every principal changing: {changing}; {ratio(changing.cpu, peer):.2f}x")
    print(f"  every account broken: {incident}")
    print(f"  generate_latest on {series:,} series: {milliseconds(library)}")
    print(f"  scrape: {milliseconds(plain)}, {size / MIB:.1f} MiB; {ratio(plain, library):.3f}x")
    print(f"  gzip scrape: {milliseconds(zipped)}, {zipped_size / MIB:.2f} MiB; {ratio(zipped, library):.3f}x")
    return ours


def _wide_incident(bench: Rig, exporter: Exporter, rounds: int) -> str:
    """Break every account, and report a poll's CPU, a scrape's CPU and the longest stall from then on."""
    http.post(f"{bench.url}/break-all").raise_for_status()
    scrape_cpu = []

    def scrape_once_an_interval(_: Exporter) -> None:
        for _round in range(2):
            time.sleep(INTERVAL)
            timed_scrape(exporter, "gzip")

    stall = longest_stall(exporter, scrape_once_an_interval)
    polls = measure(bench, exporter, INTERVAL, rounds)
    for _ in range(5):
        time.sleep(1)
        before = cpu_seconds(exporter)
        timed_scrape(exporter, "gzip")
        scrape_cpu.append(cpu_seconds(exporter) - before)
    return f"{polls}; a gzip scrape's CPU {milliseconds(scrape_cpu)}; longest stall {1000 * stall:,.0f} ms"


def fleet(principals: int, rounds: int, interval: float = INTERVAL, tools: int = 300) -> Rounds:
    with rig(tools) as bench:
        exporter = bench.exporter(principals, interval)
        ours = measure(bench, exporter, interval, rounds)
        print(f"{principals:,} principals, {tools:,} tools, every {interval}s: {ours}")
        print(f"  scrape: {milliseconds(scrapes(exporter, 'identity')[0])}")
        exporter.popen.kill()
        if interval == INTERVAL:
            peer = blackbox_cpu(bench, principals, interval, rounds)
            print(f"  blackbox_exporter: CPU {milliseconds(peer)}; ours is {ratio(ours.cpu, peer):.2f}x")
    return ours


def huge_lists() -> None:
    with rig(tools=10_000) as bench:
        exporter = bench.exporter(32, 3600)
        scrape = exporter.scrape_until(lambda scrape: len(scrape.find("source_up")) == 64, 120)
        size = len(http.post(f"{bench.url}/mcp", headers={"Authorization": "size"}).content) / 1e6
        if failures := scrape.find("source_failure"):
            raise RuntimeError(f"reads failed, so the figures would mean nothing: {failures[0]}")
        peak, left = mebibytes(exporter), mebibytes(exporter, "VmRSS")
        print(f"32 lists of {size:.0f} MB: peak {peak:.0f} MiB, and {left:.0f} MiB after")


def longest_stall(exporter: Exporter, act: Callable[[Exporter], object]) -> float:
    """Return the longest wait for the health route, which is answered on the loop that polls."""
    with ThreadPoolExecutor(1) as thread:
        acting, waits = thread.submit(act, exporter), []
        while not acting.done():
            waits.append(timed_scrape(exporter, "identity", "/-/healthy")[0])
            time.sleep(0.01)
        acting.result()
    return max(waits, default=0)


def _reload(exporter: Exporter) -> None:
    exporter.popen.send_signal(signal.SIGHUP)
    wait_for(lambda: exporter.events("settings reloaded"), 60, every=0.5)
    timed_scrape(exporter, "identity")


_DISTURBANCES: dict[str, Callable[[Exporter], object]] = {
    "a filtered scrape": lambda each: timed_scrape(each, "identity", "/metrics?name[]=corespeed_source_up"),
    "escaping=dots": lambda each: timed_scrape(each, "identity", accept="text/plain;version=1.0.0;escaping=dots"),
    "a reload and the next scrape": _reload,
}


def page() -> None:
    """Time the status page of this code and of the release, asked as a browser asks."""
    with rig(tools=20) as bench:
        released = released_command(bench.folder)
        times = {}
        for name, command in ("released", released), ("current", COMMAND):
            exporter = bench.exporter(5000, 3600, command)
            time.sleep(5)
            times[name] = [timed_scrape(exporter, "gzip", "/")[0] for _ in range(21)][1:]
            print(f"The page at 5,000 principals, {name}: {milliseconds(times[name])}")
            for what, act in _DISTURBANCES.items():
                print(f"  longest stall during {what}: {1000 * longest_stall(exporter, act):,.0f} ms")
            exporter.popen.kill()
        print(f"  ours is {ratio(times['current'], times['released']):.2f}x")


def policies() -> None:
    """Time the first look at 5,000 accounts, which 250 principals see, after their policies have changed."""
    world, org = World(), Org("acme")
    callers = [world.add_caller(org, f"member-{number}") for number in range(250)]
    for number in range(5000):
        org.connect(f"app{number % 50}", f"team-{number % 1000:04}-{number}", callers[number % 250].name)
    for account in org.accounts[::10]:
        account.status = "needs_reauth"
    globs = [{"account": f"team-{number:04}-*", "team": f"team-{number % 20}"} for number in range(1000)]
    with tempfile.TemporaryDirectory() as name, Upstream(world) as upstream:
        principals = [principal_for(Path(name), each, sources=["connectors"]) for each in callers]
        for path in "/", "/metrics", "/?q=team=team-1", "/api/v1/accounts":
            config = write_config(Path(name), upstream.url, interval="5s", principals=principals, accounts=globs)
            before = len(upstream.seen)
            with Exporter(["--config", config], Path(name, "log")) as exporter:
                wait_for(lambda: len(upstream.seen) >= before + 2 * len(callers))  # noqa: B023
                print(
                    f"1,000 policies over 5,000 accounts, the first {path}: "
                    f"{1000 * timed_scrape(exporter, 'gzip', path)[0]:.0f} ms"
                )


def main() -> None:
    parts = [
        "headline",
        "small",
        "long-list",
        "large",
        "huge-lists",
        "neighbour",
        "page",
        "policies",
        "incident",
        "rules",
        "latency",
    ]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--accounts", type=int, default=100, help="in the smaller incident; the larger has ten times")
    arguments = parser.parse_args()
    only, rounds = set(arguments.only), arguments.rounds
    # The large fleet is reported against these two.
    thousand = headline(rounds) if only & {"headline", "large"} else None
    ten = fleet(10, rounds) if only & {"small", "large"} else None
    if "small" in only:
        fleet(100, rounds)
    if "long-list" in only:
        fleet(100, rounds, tools=3000)
    if "large" in only and thousand and ten:
        large = fleet(10_000, min(rounds, 3), interval=10 * INTERVAL)
        each, each_of_1000 = ((fleet.peak - ten.peak) * 1024 / size for fleet, size in [(large, 9990), (thousand, 990)])
        print(f"  against 1,000: CPU {ratio(large.cpu, thousand.cpu):.2f}x; memory for each added principal ", end="")
        print(f"{each:.1f} KiB against {each_of_1000:.1f} KiB, {each / each_of_1000:.2f}x")
    for name, part in {
        "huge-lists": huge_lists,
        "neighbour": compare_neighbours,
        "page": page,
        "policies": policies,
        "incident": lambda: measure_incident(arguments.accounts, rounds),
        "rules": compare_rules,
        "latency": measure_latency,
    }.items():
        if name in only:
            part()


if __name__ == "__main__":
    main()
