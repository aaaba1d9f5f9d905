"""Event logs and rolling folders in S3, Google Cloud Storage and Azure, through obstore."""

import hashlib
import os
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from datetime import timedelta
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from sparksleuth import settings
from sparksleuth.errors import InputError, SparksleuthError, UpstreamError, UsageError, needs_extra
from sparksleuth.sources.local import is_part_name
from sparksleuth.sources.progress import Progress
from sparksleuth.sources.spool import Spool, spooling
from sparksleuth.units import MIB

if TYPE_CHECKING:
    from obstore import ObjectMeta
    from obstore.store import ObjectStore

_SCHEME = re.compile(r"(?:s3[an]?|gs|abfss?|wasbs?)://", re.IGNORECASE)
# obstore's requests do not pass the address guard, so a URL may name a bucket or an account, never a host.
_BUCKET = r"[a-z0-9][\w.-]*"
_AZURE_HOST = r"[a-z0-9]+\.(?:dfs|blob)\.(?:core\.windows\.net|fabric\.microsoft\.com)"
_URL = re.compile(
    rf"((?:s3[an]?|gs)://{_BUCKET}|(?:abfs|wasb)s?://{_BUCKET}(?:@{_AZURE_HOST})?)(?:/(.*))?",
    re.IGNORECASE | re.ASCII,
)
PARALLEL_DOWNLOADS = 8


class StoredFile(NamedTuple):
    key: str
    size: int
    version: str
    modified_ms: int

    @property
    def name(self) -> str:
        return self.key.rpartition("/")[2]


class StoredLog(NamedTuple):
    """One object, or the parts of one rolling folder."""

    url: str
    files: tuple[StoredFile, ...]
    is_folder: bool

    @property
    def size(self) -> int:
        return sum(file.size for file in self.files)

    @property
    def change_mark(self) -> str:
        return hashlib.sha256(repr(sorted(file[:3] for file in self.files)).encode()).hexdigest()[:16]


def is_object_url(location: str) -> bool:
    return bool(_SCHEME.match(location))


def find_log(url: str) -> StoredLog:
    """The object or rolling folder at `url`, without its content."""
    bucket, key = _split(url)
    with _mapped_errors(url):
        store, whole = _store(bucket), None
        with suppress(FileNotFoundError):
            whole = StoredLog(url, (_file(store.head(key)),), is_folder=False) if key else None
        if whole and whole.size:  # some tools mark a folder with an empty object
            return whole
        listing = store.list_with_delimiter(key or None)
    if parts := tuple(file for file in map(_file, listing["objects"]) if is_part_name(file.name)):
        return StoredLog(url, parts, is_folder=True)
    if listing["objects"] or listing["common_prefixes"]:
        raise InputError(f"{url} is a folder, but not one rolling log; name a log inside it.")
    if whole is None:
        raise InputError(f"There is no object or folder at {url}.")
    return whole


def list_logs(prefix_url: str) -> Iterator[StoredLog]:
    """Whatever may be a log under a prefix, at any depth. The parts of a rolling folder come as one."""
    bucket, prefix = _split(prefix_url)
    folders: dict[str, list[StoredFile]] = {}
    with _mapped_errors(prefix_url):
        for page in _store(bucket).list(prefix or None, chunk_size=1000):
            for file in map(_file, page):
                if is_part_name(file.name):
                    folders.setdefault(file.key.rpartition("/")[0], []).append(file)
                elif file.size and not file.name.startswith((".", "_")):  # checksums and markers
                    yield StoredLog(f"{bucket}/{file.key}", (file,), is_folder=False)
    for folder, parts in folders.items():
        yield StoredLog(f"{bucket}/{folder}", tuple(parts), is_folder=True)


@contextmanager
def fetched(
    log: str | StoredLog, progress: Progress | None = None, first_bytes: int | None = None
) -> Iterator[Path]:
    """A local copy of a log or rolling folder, or of each file's `first_bytes`, until the block ends."""
    found = find_log(log) if isinstance(log, str) else log
    bucket, key = _split(found.url)
    with spooling(progress) as spool:
        spool.expect(sum(min(file.size, first_bytes or file.size) for file in found.files))
        path = spool.folder / _file_name(key)
        if found.is_folder:
            path.mkdir()
        targets = {file: path / _file_name(file.key) if found.is_folder else path for file in found.files}
        with _mapped_errors(found.url):
            _download(_store(bucket), targets, spool, first_bytes)
        yield path


def _file_name(key: str) -> str:
    """A key may hold backslashes, or be longer than a file's name can be."""
    return re.sub(r"[^\w.~-]", "_", key.rpartition("/")[2], flags=re.ASCII).lstrip(".")[:200] or "log"


def _download(
    store: "ObjectStore", targets: dict[StoredFile, Path], spool: Spool, first_bytes: int | None
) -> None:
    def download(file: StoredFile) -> None:
        if first_bytes and file.size > first_bytes:
            spool.write(targets[file], [store.get_range(file.key, start=0, end=first_bytes)])
        else:
            spool.write(targets[file], store.get(file.key).stream(min_chunk_size=MIB))

    pool = ThreadPoolExecutor(PARALLEL_DOWNLOADS)
    try:
        list(pool.map(download, targets))
    finally:  # after a failure or Ctrl-C, no thread may still write while the folder is deleted
        spool.stop()
        pool.shutdown(cancel_futures=True)


def _split(url: str) -> tuple[str, str]:
    """The bucket's URL and the key. As in Hadoop, a key is literal: `%` and `?` mean themselves."""
    if not is_object_url(url):
        raise InputError(
            f"Cannot read {url}: only s3://, gs://, abfs:// and wasb:// URLs are read; copy it here first."
        )
    match = _URL.fullmatch(url)
    if match is None:
        forms = "s3://bucket/key, gs://bucket/key or abfss://container@account.dfs.core.windows.net/key"
        raise UsageError(f"An object store's URL must be {forms}.")
    scheme, _, bucket = match[1].partition("://")
    return f"{scheme.lower()}://{bucket}", (match[2] or "").strip("/")


def _file(meta: "ObjectMeta") -> StoredFile:
    modified = meta["last_modified"]
    version = meta["e_tag"] or modified.isoformat()
    return StoredFile(meta["path"], meta["size"], version, int(modified.timestamp() * 1000))


def _store(bucket_url: str) -> "ObjectStore":
    variables = tuple(
        item for item in os.environ.items() if item[0].startswith(("AWS_", "GOOGLE_", "AZURE_"))
    )
    return _connect(bucket_url, settings.SHS_TIMEOUT_MS.get(), variables)


@lru_cache(maxsize=16)  # keeps connections and credentials; the variables are there only as its key
def _connect(bucket_url: str, timeout_ms: float, variables: object) -> "ObjectStore":
    with needs_extra("cloud"):
        from obstore.store import from_url
    wait = timedelta(milliseconds=timeout_ms)
    options: dict[str, Any] = {
        # A slow download goes on; a stalled one ends. Only an endpoint that the user set is plain HTTP.
        "client_options": {
            "connect_timeout": wait,
            "read_timeout": wait,
            "timeout": timedelta(days=1),
            "allow_http": True,
        },
        "retry_config": {"max_retries": 4, "retry_timeout": wait},
    }
    scheme, _, bucket = bucket_url.partition("://")
    if scheme.startswith("s3"):
        return from_url(f"s3://{bucket}", **options, **_aws_options())
    return from_url(f"{'gs' if scheme == 'gs' else 'abfss'}://{bucket}", **options)


def _aws_options() -> dict[str, Any]:
    """obstore reads variables and instance roles, but not ~/.aws: profiles and SSO need boto3's chain."""
    if os.environ.keys() & {"AWS_ACCESS_KEY_ID", "AWS_SKIP_SIGNATURE"}:
        return {}
    advice = "set AWS_ACCESS_KEY_ID or AWS_PROFILE, or AWS_SKIP_SIGNATURE=true for a public bucket"
    missing = UpstreamError(f"Found no AWS credentials; {advice}.")
    if not find_spec("boto3"):
        has_role = any(name.startswith(("AWS_WEB_IDENTITY_", "AWS_CONTAINER_")) for name in os.environ)
        if os.environ.get("AWS_EC2_METADATA_DISABLED", "").lower() == "true" and not has_role:
            raise missing  # obstore would ask the metadata service all the same
        return {}
    from botocore.exceptions import BotoCoreError
    from obstore.auth.boto3 import Boto3CredentialProvider

    try:
        return {"credential_provider": Boto3CredentialProvider(ttl=timedelta(minutes=10))}
    except (ValueError, BotoCoreError) as error:
        raise missing from error


@contextmanager
def _mapped_errors(url: str) -> Iterator[None]:
    """obstore's own messages quote the service's reply, so they are read and never passed on."""
    with needs_extra("cloud"):
        from obstore.exceptions import BaseError
    try:
        yield
    except (BaseError, FileNotFoundError, ValueError) as error:
        raise _explained(url, f"{type(error).__name__} {error}".lower().replace(url.lower(), "")) from error


def _explained(url: str, said: str) -> SparksleuthError:
    if said.startswith(("filenotfound", "notfound")) or re.search(r"\b404 not found", said):
        return InputError(f"There is no object or folder at {url}.")
    if said.startswith(("permissiondenied", "unauthenticated")) or re.search(r"\b40[13] [fu]", said):
        return UpstreamError(f"Access to {url} is denied; the credentials must allow to list and read it.")
    if "object with invalid path" in said:
        cause = "a key under it has an empty, . or .. part, or a control character"
        return InputError(f"Cannot list {url}: {cause}; rename that object, or name a narrower prefix.")
    if said.startswith(("invalidpath", "valueerror")):
        return UsageError("That is not a valid location: a key has no empty, . or .. part.")
    if "redirect" in said:
        return UpstreamError(f"The bucket of {url} is in another region; set AWS_REGION to it.")
    if re.search(r"timed ?out|error sending request|body error|connection", said):
        cause = "it timed out" if re.search("timed ?out", said) else "the connection failed"
        advice = "check the network, the endpoint and that credentials are set"
        return UpstreamError(f"Cannot fetch {url}: {cause}; {advice}.", code="upstream-unreachable")
    return UpstreamError(
        f"The store failed to serve {url}; check its account, region and credential settings."
    )
