"""The part `documents`: what it costs to upload a PDF and read a page, and one ten times as long."""

import random
import statistics
import time
from argparse import Namespace
from dataclasses import asdict, dataclass

import aiohttp

from benchmarks.figures import Report, Target, table
from benchmarks.ours import Cluster
from benchmarks.pdfs import pdf, words
from benchmarks.rig import Rig
from benchmarks.usage import cpu_seconds, memory_mb
from benchmarks.workload import WrongOutput

_ROUNDS = 3
_LINES, _WORDS = 40, 9
_HEAD = ("Pages", "File, MB", "Ready, s", "CPU, s", "Peak memory of storage and its decoder, MB")


@dataclass(frozen=True)
class Cost:
    pages: int
    file_mb: float
    seconds: float
    cpu_seconds: float
    memory_mb: float


async def measure(rig: Rig, cluster: Cluster, options: Namespace) -> Report:
    short, long = [await _cost(cluster, pages) for pages in (options.pdf_pages, 10 * options.pdf_pages)]
    return Report(
        {"short": asdict(short), "long": asdict(long)},
        [table(_HEAD, (list(asdict(cost).values()) for cost in (short, long)))],
        [
            Target(f"Seconds until {short.pages} pages are ready", short.seconds, "≤", 5),
            Target(f"Memory for {short.pages} pages, MB", short.memory_mb, "≤", 300),
            Target("CPU, ten times the pages", long.cpu_seconds / short.cpu_seconds, "≤", 11),
            Target("Memory, ten times the pages", long.memory_mb / short.memory_mb, "≤", 11),
        ],
    )


async def _cost(cluster: Cluster, count: int) -> Cost:
    """The time is the slowest round's, which starts the decoder. CPU is the median of the later ones."""
    pages = [_lines(number) for number in range(count)]
    file = pdf(*(words(*lines) for lines in pages))
    cluster.replace("storage")
    pids = {name: cluster.own[name] for name in ("gateway", "storage")}
    seconds, cpu = [], []
    headers = {"Authorization": f"Bearer {cluster.endpoint.tokens[0]}"}
    async with aiohttp.ClientSession(f"http://127.0.0.1:{cluster.endpoint.port}", headers=headers) as session:
        for _ in range(1 + _ROUNDS):
            form = aiohttp.FormData()
            form.add_field("file", file, filename="report.pdf", content_type="application/pdf")
            before, began = sum(cpu_seconds(pids).values()), time.perf_counter()
            async with session.post("/v1/files", data=form) as response:
                if (stored := await response.json()).get("pages") != count:
                    raise WrongOutput(f"The upload of {count} pages gave {stored}")
            async with session.get(f"/v1/files/{stored['id']}/pages/{count}") as response:
                if (last := await response.json()).get("text") != "\n".join(pages[-1]):
                    raise WrongOutput(f"The last page is not what was sent: {last}")
            seconds.append(time.perf_counter() - began)
            cpu.append(sum(cpu_seconds(pids).values()) - before)
    peak = memory_mb(pids, ("VmHWM",))["storage"]
    return Cost(count, len(file) / 1e6, max(seconds), statistics.median(cpu[1:]), peak)


def _lines(page: int) -> list[str]:
    chance = random.Random(page)
    return [" ".join(chance.randbytes(3).hex() for _ in range(_WORDS)) for _ in range(_LINES)]
