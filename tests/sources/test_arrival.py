"""A remote log is read while it arrives, to the same run or the same error as when it is all here."""

import io
import random
import tarfile
import threading
import time
import zipfile
from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st

import sparksleuth
from sparksleuth import InputError, SparksleuthError
from sparksleuth.errors import UpstreamError
from sparksleuth.eventlog import chunks
from sparksleuth.eventlog.reader import RunReader
from sparksleuth.report.history import history_tables
from sparksleuth.server import run_cache
from sparksleuth.server.work_queue import WorkQueue
from sparksleuth.sources import arrival, codecs, schemes, zip_members
from sparksleuth.sources.file_store import FileStore, StoredFile
from sparksleuth.sources.schemes import find_log
from tests.eventlog.test_containers import CODECS, pieces
from tests.sources.test_history_server import APP, CHUNKED, no_file_is_left  # noqa: F401
from tests.support.http_server import scripted
from tests.support.logs import Log, load_bytes, scan
from tests.support.mcp import in_memory
from tests.support.zips import streamed_zip

QUERIES, PARTS, PATIENCE_S = 36, 12, 30


def made_up():
    """With noise, so that it stays long when it is packed."""
    log, chance = Log(), random.Random(0)
    for _ in range(QUERIES):
        log.query(scan(), {"task_s": [1, 2]}, description=chance.randbytes(8000).hex())
    return log.end().text()


TEXT = made_up()
TABLES = history_tables(load_bytes(TEXT))
LINES = TEXT.splitlines(keepends=True)
ROLLED = [b"".join(part) for part in pieces(LINES, len(LINES) // PARTS + 1)]


def rolling(codec="plain", texts=ROLLED):
    return {f"eventlog_v2_app-1/events_{n}_app-1": CODECS[codec](text) for n, text in enumerate(texts, 1)}


class Store(FileStore):
    """`before_the_end` runs before the last bytes of the last file are given."""

    def __init__(self):
        self.objects, self.before_the_end = {}, lambda: None

    def file(self, address):
        name = address.removeprefix("slow://")
        if name in self.objects:
            return StoredFile(address, name, lambda: self._chunks(name), len(self.objects[name]))
        return None

    def files(self, address):
        return [
            self.file(uri) for name in self.objects if (uri := f"slow://{name}").startswith(f"{address}/")
        ]

    def put(self, objects, before_the_end):
        """Returns the name of the log."""
        self.objects, self.before_the_end = objects, before_the_end
        return f"slow://{next(iter(objects)).partition('/')[0]}"

    def _chunks(self, name):
        yield from pieces(self.objects[name][:-50], 5000)
        if name == list(self.objects)[-1]:
            self.before_the_end()
        yield self.objects[name][-50:]


SOURCE = Store()


@pytest.fixture(autouse=True)
def store(monkeypatch):
    monkeypatch.setitem(schemes.SOURCES, ("slow",), __name__)
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 40_000)
    monkeypatch.setattr(codecs, "BLOCK_BYTES", 8000)
    monkeypatch.setattr(arrival, "STOP_WAIT_S", 0.05)
    SOURCE.__init__()
    return SOURCE


@pytest.fixture
def reads_after_the_download():
    with patch.object(RunReader, "_read_gain", autospec=True, side_effect=RunReader._read_gain) as spy:
        yield spy


class Listener:
    """An `on_batch`. The download's end is held back until it has heard of a batch."""

    def __init__(self, then=lambda: None):
        self.heard, self._then = threading.Event(), then

    def __call__(self):
        self.heard.set()

    def hold_back(self):
        assert self.heard.wait(PATIENCE_S), "nothing was parsed before the download's end"
        self._then()


def a_pause():
    time.sleep(0.2)


def load_early(store, objects, listener=None, **options):
    listener = listener or Listener()
    return sparksleuth.load(store.put(objects, listener.hold_back), on_batch=listener, **options)


def forms():
    as_hdfs_lists = dict(sorted(rolling("zstd").items()))
    last_first = dict(reversed(rolling().items()))
    yield from ((codec, {"log": pack(TEXT)}) for codec, pack in CODECS.items())
    yield from ((f"rolling {codec}", rolling(codec)) for codec in ("plain", "zstd", "lz4"))
    yield from (
        (f"zip of {codec}", {"log": streamed_zip({"a": pack(TEXT)})}) for codec, pack in CODECS.items()
    )
    yield "zip64", {"log": streamed_zip(rolling(), zip64=True)}
    status = {"eventlog_v2_app-1/": b"", "eventlog_v2_app-1/appstatus_app-1": b""}
    yield "zip in HDFS's order", {"log": streamed_zip(status | as_hdfs_lists)}
    yield "zip backwards", {"log": streamed_zip(last_first | status)}


@pytest.mark.parametrize("objects", [pytest.param(objects, id=name) for name, objects in forms()])
def test_it_is_parsed_once_and_before_its_end(store, objects, reads_after_the_download):
    assert history_tables(load_early(store, objects)) == TABLES
    assert not reads_after_the_download.called


@pytest.mark.parametrize(
    "objects", [{"log": TEXT}, rolling("zstd"), {"log": streamed_zip(rolling())}], ids=range(3)
)
def test_workers_read_it_too(store, objects, reads_after_the_download):
    assert history_tables(sparksleuth.load(store.put(objects, a_pause), workers=3)) == TABLES
    assert not reads_after_the_download.called


def test_a_history_servers_zip_is_parsed_before_its_end(reads_after_the_download):
    listener, archive = Listener(), streamed_zip({"app-1.lz4": CODECS["lz4"](TEXT)})

    def send(handler):
        handler.wfile.write(CHUNKED + b"%x\r\n%s\r\n" % (len(archive) - 999, archive[:-999]))
        listener.hold_back()
        handler.wfile.write(b"%x\r\n%s\r\n0\r\n\r\n" % (999, archive[-999:]))

    with scripted({f"{APP}/logs": send}) as server:
        run = sparksleuth.load_from_history_server(server.url, "app-1", on_batch=listener)
    assert (history_tables(run), reads_after_the_download.called) == (TABLES, False)


def tar_of(content):
    with tarfile.open(fileobj=(file := io.BytesIO()), mode="w:gz") as archive:
        (member := tarfile.TarInfo("log")).size = len(content)
        archive.addfile(member, io.BytesIO(content))
    return file.getvalue()


def flipped(content, place):
    return content[:place] + bytes([content[place] ^ 1]) + content[place + 1 :]


def surprises():
    parts, zipped = rolling(), streamed_zip({"app-1": TEXT})
    other = Log(name="other").query(scan(), {"task_s": [1] * 200}).end().text()
    name = "eventlog_v2_app-1/events_{}_app-1".format
    yield "a later attempt", streamed_zip({"application_1_2_1": other, "application_1_2_2": TEXT})
    yield "notes first", streamed_zip({"notes.txt": b"read me\n" * 9999, "app-1": TEXT})
    yield "compacted later", streamed_zip(parts | {f"{name(2)}.compact": ROLLED[0] + ROLLED[1]})
    yield "part 0 last", streamed_zip(rolling(texts=ROLLED[1:]) | {name(0): ROLLED[0]})
    yield "parts that split lines", streamed_zip(rolling("zstd", pieces(TEXT, 50_001)))
    yield "stored", streamed_zip({"app-1": TEXT}, method=zipfile.ZIP_STORED)
    yield "a zip in a zip", streamed_zip({"inner.zip": zipped})
    yield "a tar", tar_of(TEXT)
    yield "still running", streamed_zip(rolling(texts=[*ROLLED[:-1], ROLLED[-1][:-999]]))
    yield "two runs", streamed_zip({"application_1_1": TEXT, "application_1_2": other})
    yield "a missing part", streamed_zip({key: text for key, text in parts.items() if key != name(5)})
    yield "an empty part", streamed_zip(parts | {name(5): b""})
    for codec in ("plain", "zstd"):
        cut = rolling(codec, [*ROLLED[:4], ROLLED[4][:-20] + b"\n", *ROLLED[5:]])
        yield f"a cut {codec} part", cut
        yield f"a cut {codec} part in a zip", streamed_zip(dict(reversed(cut.items())))
    yield "no table", zipped[: zipped.rindex(b"PK\1\2")]
    yield "half a zip", zipped[: len(zipped) // 2]
    yield "a wrong checksum", flipped(zipped, zipped.rindex(b"PK\7\10") + 4)
    yield "a flipped bit", flipped(zipped, len(zipped) * 3 // 4)
    yield "corrupt lz4", flipped(CODECS["lz4"](TEXT), 300_000)


def outcome(source, shown_as):
    try:
        return history_tables(sparksleuth.load(source))
    except InputError as error:
        return str(error).replace(shown_as, "")


@pytest.mark.parametrize("objects", [pytest.param(objects, id=name) for name, objects in surprises()])
def test_what_only_the_end_reveals_gives_the_run_or_the_error_of_a_local_log(store, tmp_path, objects):
    url = store.put(objects if isinstance(objects, dict) else {"log": objects}, a_pause)
    for name, content in store.objects.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(content)
    assert outcome(url, "slow://") == outcome(url.replace("slow:/", str(tmp_path)), f"{tmp_path}/")


@pytest.mark.parametrize(
    "damage", ["a wrong checksum", "a flipped bit", "half a zip", "a cut zstd part in a zip"]
)
def test_a_damaged_zip_is_refused(damage):
    with pytest.raises(InputError, match=r"corrupt|damaged|cut off"):
        load_bytes(dict(surprises())[damage])


@pytest.mark.parametrize(
    "objects", [{"log": TEXT}, rolling("zstd"), {"log": streamed_zip({"a": TEXT})}], ids=range(3)
)
def test_a_download_that_breaks_after_much_was_parsed_gives_its_own_error(store, objects):
    def reset():
        raise UpstreamError("The connection was lost.", code="upstream-unreachable")

    with pytest.raises(UpstreamError, match=r"^The connection was lost\.$"):
        load_early(store, objects, Listener(then=reset))


def test_the_cap_holds_though_the_size_was_not_declared(monkeypatch):
    monkeypatch.setenv("SPARKSLEUTH_MAX_ARCHIVE_BYTES", str(len(TEXT) - 1))
    with (
        scripted(
            {f"{APP}/logs": lambda handler: handler.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n" + TEXT)}
        ) as server,
        pytest.raises(SparksleuthError) as caught,
    ):
        sparksleuth.load_from_history_server(server.url, "app-1")
    assert caught.value.code == "archive-too-large"


def test_an_interruption_does_not_wait_for_a_stalled_download(store):
    stalled, released, given_up = threading.Event(), threading.Event(), threading.Event()

    def stall():
        stalled.set()
        if not released.wait(PATIENCE_S):
            given_up.set()

    def interrupt():
        stalled.wait(PATIENCE_S)
        raise KeyboardInterrupt

    store.objects, store.before_the_end = {"log": TEXT}, stall
    with pytest.raises(KeyboardInterrupt):
        sparksleuth.load("slow://log", on_batch=interrupt, workers=2)
    assert not given_up.is_set()
    released.set()


def test_progress_is_the_downloads_and_then_the_parses_and_can_cancel(store):
    heard, objects = [], rolling("zstd")
    load_early(store, objects, progress=lambda *report: heard.append(report))
    size, done = sum(map(len, objects.values())), [done for done, _ in heard]
    download, parse = done[: done.index(size) + 1], done[done.index(size) + 1 :]
    assert (download, parse, {total for _, total in heard}) == (sorted(download), sorted(parse), {size})

    def cancel(done, total):
        if done > total / 2:
            raise SparksleuthError("Cancelled.", code="cancelled")

    with pytest.raises(SparksleuthError, match=r"^Cancelled\.$"):
        sparksleuth.load("slow://eventlog_v2_app-1", progress=cancel)


@pytest.mark.parametrize("codec", ["plain", "zstd", "lz4"])
def test_a_reader_goes_on_from_what_it_read_as_it_arrived(store, codec):
    reader, listener, whole = RunReader(), Listener(), rolling(codec)
    start = dict(list(whole.items())[:6])
    last = list(start)[-1]
    store.before_the_end = listener.hold_back
    states, known = (start | {last: whole[last][:-3000]}, whole), []
    for store.objects in states:
        with find_log("slow://eventlog_v2_app-1").open() as log:
            run = reader.read(log, on_batch=listener)
        known.append(reader.stored_bytes_read)
    assert (history_tables(run), reader.change) == (TABLES, None)
    assert known == [sum(map(len, objects.values())) for objects in states]


@pytest.mark.parametrize("slots", [1, 2])
def test_the_server_parses_early_but_never_gives_a_download_its_last_slot(store, monkeypatch, slots):
    queue, listener = WorkQueue(slots), Listener()

    def another_large_log():
        listener.hold_back() if slots > 1 else a_pause()
        assert listener.heard.is_set() == (slots > 1)
        with queue.slot(lambda: pytest.fail("it had to wait")):
            pass

    monkeypatch.setattr(run_cache, "_large_reads", queue)
    monkeypatch.setattr(run_cache, "prepare_analysis", listener)
    store.objects, store.before_the_end = {"log": TEXT}, another_large_log
    with in_memory("runs") as agent:
        assert agent.call("get_run_summary", source={"path": "slow://log"})["stageCount"] == QUERIES


class Stalled(io.BytesIO):
    """A download that gets no further, so that a read at its end would wait."""

    def readinto(self, buffer):
        size = super().readinto(buffer)
        assert size, "it waits for bytes that it does not need"
        return size


@pytest.mark.parametrize("text", [b"short\n", TEXT], ids=["short", "long"])
def test_a_member_is_read_without_waiting_for_what_follows_it(text):
    whole = streamed_zip({"app-1": text})
    file = io.BufferedReader(Stalled(whole[: whole.rindex(b"PK\1\2")]))
    assert zip_members.InflatedMember(file, zip_members.read_header(file, 0), 10**9).readall() == text


@given(
    contents=st.lists(
        st.lists(st.sampled_from([b"PK\7\10", b"PK\3\4", b"\xff"]) | st.binary(), max_size=9), max_size=4
    ),
    method=st.sampled_from([zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED]),
    is_streamed=st.booleans(),
    zip64=st.booleans(),
    step=st.integers(1, 99),
)
def test_a_zip_that_is_being_written_shows_the_members_of_its_table(
    contents, method, is_streamed, zip64, step
):
    members = {str(number): b"".join(content) for number, content in enumerate(contents)}
    if is_streamed:
        whole = streamed_zip(members, method=method, zip64=zip64)
    else:
        with zipfile.ZipFile(file := io.BytesIO(), "w", method) as archive:
            for name, content in members.items():
                archive.writestr(name, content)
        whole = file.getvalue()
    growing, found = io.BytesIO(), []
    with patch.object(zip_members, "_SEARCH_BYTES", 40):
        walk = zip_members.members_as_written(growing)
        for piece in pieces(whole, step):
            growing.seek(0, io.SEEK_END)
            growing.write(piece)
            found += iter(lambda: next(walk, None), None)
    table = zipfile.ZipFile(io.BytesIO(whole)).infolist()
    seen = [(header.name, header.start, size) for header, size in zip(found[::2], found[1::2], strict=True)]
    assert seen == [(each.filename, each.header_offset, each.compress_size) for each in table]
    for header, size in zip(found[::2], found[1::2], strict=True):
        if header.is_deflated:
            file = io.BufferedReader(io.BytesIO(whole[header.data_start :]), step)
            file.peek()  # so that the first read is a short one
            member, content = zip_members.InflatedMember(file, header, size), members[header.name]
            assert (member.read(8), member.readall()) == (content[:8], content[8:])
