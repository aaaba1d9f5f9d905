"""Time the MCP server through the official client: python -m benchmarks.server LARGE_LOG"""

import os
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import sparksleuth
from sparksleuth.server.tool import Context
from sparksleuth.server.toolbox import Toolbox
from sparksleuth.server.toolsets import load_tools
from tests.support.mcp import http_process, over_http, over_stdio

SMALL_LOGS = sorted((Path(__file__).parents[1] / "tests" / "fixtures" / "performance").glob("*.cured.zstd"))
CLIENTS, CALLS_EACH = 20, 20


def ms(work):
    started = time.perf_counter()
    work()
    return (time.perf_counter() - started) * 1000


def median_ms(work, times):
    return statistics.median(ms(work) for _ in range(times))


def diagnose(agent, log, **arguments):
    return agent.call("diagnose_run", source={"path": str(log)}, **arguments)


def evict(agent):
    for log in SMALL_LOGS[:8]:
        diagnose(agent, log, view="compact")


@contextmanager
def on_http():
    with http_process() as server, over_http(server.url) as agent:
        yield agent


def start_and_listing():
    def listing():
        with over_stdio("--toolsets", "runs,docs") as agent:
            tools = agent.tools().values()
            return sum(len(tool.model_dump_json(by_alias=True, exclude_none=True)) for tool in tools)

    print(f"the eight tools list in {listing():,} bytes; start to exit: {median_ms(listing, 3):.0f} ms")


def first_against_cached(transport, connect, log):
    """The server is warm before each first call, so that imports do not flatter the ratio."""
    with connect() as agent:
        for view in ("full", "compact"):
            call, firsts = partial(diagnose, agent, log, view=view), []
            for _ in range(3):
                evict(agent)
                firsts.append(ms(call))
            first, cached = statistics.median(firsts), median_ms(call, 50)
            print(f"{transport}, {view}: first {first:.0f} ms, cached {cached:.1f} ms, {first / cached:.0f}x")


def without_the_protocol(log):
    toolbox = Toolbox(load_tools(["runs"]), Context())
    call = partial(toolbox.call, "diagnose_run", {"source": {"path": str(log)}})
    call()
    print(f"a cached full call, without the SDK at either end: {median_ms(call, 50):.1f} ms")


def beside_a_parse(log):
    with over_stdio() as agent, ThreadPoolExecutor(1) as pool:
        small = partial(diagnose, agent, SMALL_LOGS[0], view="compact")
        small()
        parse, waits = pool.submit(diagnose, agent, log), []
        while not parse.done():
            waits.append(ms(small))
        parse.result()
    print(
        f"{len(waits)} calls in a parse: median {statistics.median(waits):.1f} ms, worst {max(waits):.0f} ms"
    )


def many_clients(log):
    """More logs than the cache holds, so that clients also evict one another's runs."""
    logs = [log, *SMALL_LOGS[:11]]
    expected = [sparksleuth.analyze(each).verdict.copy_text for each in logs]

    def client(number):
        with over_http(server.url) as agent:
            turns = [(number + turn) % len(logs) for turn in range(CALLS_EACH)]
            return sum(diagnose(agent, logs[at])["verdict"]["copyText"] == expected[at] for at in turns)

    with http_process() as server, ThreadPoolExecutor(CLIENTS) as pool:
        started = time.perf_counter()
        right = sum(pool.map(client, range(CLIENTS)))
        took = time.perf_counter() - started
    print(f"{CLIENTS} clients at once: {right} of {CLIENTS * CALLS_EACH} answers right, in {took:.1f} s")


def listing_a_folder():
    with tempfile.TemporaryDirectory() as folder, over_stdio() as agent:
        for count in (200, 2000):
            for number in range(len(os.listdir(folder)), count):  # noqa: PTH208
                Path(folder, f"{number}.zstd").write_bytes(SMALL_LOGS[number % len(SMALL_LOGS)].read_bytes())
            took = median_ms(lambda: agent.call("list_runs", dir=folder), 3)
            print(f"list_runs on {count:,} logs: {took:.0f} ms")


def main(log):
    start_and_listing()
    first_against_cached("stdio", over_stdio, log)
    first_against_cached("HTTP", on_http, log)
    without_the_protocol(log)
    beside_a_parse(log)
    many_clients(log)
    listing_a_folder()


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
