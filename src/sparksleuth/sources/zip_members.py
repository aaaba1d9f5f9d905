"""A zip's members, read from their own headers. `zipfile` needs the table that is last to be downloaded."""

import io
import struct
from collections.abc import Iterator
from typing import IO, Any, NamedTuple

from sparksleuth.units import KIB

MEMBER_MAGIC, _DESCRIPTOR_MAGIC = b"PK\x03\x04", b"PK\x07\x08"
_HEADER = struct.Struct("<4s2xHH4xII4xHH")
_DESCRIPTOR = struct.Struct("<4s4xI")  # as far as the packed size; in zip64, that is the size's lower half
_DESCRIPTOR_BYTES = 16, 24  # the second in zip64
_ENCRYPTED, _HAS_DESCRIPTOR, _DEFLATED = 1, 8, 8
_STEP_BYTES, _SEARCH_BYTES = 64 * KIB, 256 * KIB


class MemberHeader(NamedTuple):
    name: str
    start: int
    data_start: int
    is_deflated: bool
    is_encrypted: bool
    # A zip that is written as a stream, as a History Server's is, has these in a descriptor after the data.
    crc: int | None
    size: int | None


def read_header(file: IO[bytes], start: int) -> MemberHeader:
    """Raises `EOFError` if the file ends in it."""
    file.seek(start)
    magic, flags, method, crc, size, name_bytes, extra_bytes = _HEADER.unpack(_exactly(file, _HEADER.size))
    if magic != MEMBER_MAGIC:
        raise ValueError("its header in the zip is missing")
    name = _exactly(file, name_bytes + extra_bytes)[:name_bytes].decode(errors="replace")
    known = (None, None) if flags & _HAS_DESCRIPTOR else (crc, size)
    return MemberHeader(name, start, file.tell(), method == _DEFLATED, bool(flags & _ENCRYPTED), *known)


def _exactly(file: IO[bytes], size: int) -> bytes:
    if len(data := file.read(size)) < size:
        raise EOFError("the zip ends early")
    return data


class InflatedMember(io.RawIOBase):
    """The content of a deflated member. `file` stands at its data, of at most `packed_bytes`.

    It insists on no byte beyond the member's own, since a download may be slow to bring more.
    """

    def __init__(self, file: io.BufferedIOBase, header: MemberHeader, packed_bytes: int) -> None:
        from isal import igzip_lib

        self._file, self._header, self._left = file, header, packed_bytes
        self._inflater = igzip_lib.IgzipDecompressor(igzip_lib.DECOMP_GZIP_NO_HDR)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        """Fills the buffer, since the codec is told by one look at the first bytes."""
        filled = 0
        while filled < len(buffer) and not self._inflater.eof:
            packed = self._next_packed() if self._inflater.needs_input else b""
            content = self._inflater.decompress(packed, len(buffer) - filled)
            if self._inflater.eof and self._inflater.crc != self._stated_crc():
                raise ValueError("it fails its checksum in the zip")
            buffer[filled : filled + len(content)] = content
            filled += len(content)
        return filled

    def _next_packed(self) -> bytes:
        if not (packed := self._file.read1(min(_STEP_BYTES, self._left))):
            raise ValueError("it is cut off in the zip")
        self._left -= len(packed)
        return packed

    def _stated_crc(self) -> int:
        if self._header.crc is not None:
            return self._header.crc
        descriptor = self._inflater.unused_data[:8]
        descriptor += self._file.read(8 - len(descriptor))
        return int.from_bytes(descriptor.removeprefix(_DESCRIPTOR_MAGIC)[:4], "little")


def members_as_written(file: IO[bytes]) -> Iterator[MemberHeader | int | None]:
    """Walk a zip that is still being written: each member's header, and later the size of its data.

    None means that nothing more is there yet. Only the zip's table has the last word on its members.
    """
    starts = [0]  # where the next member may start
    while starts:
        try:
            header = read_header(file, starts[0])
        except EOFError:
            yield None
            continue
        except ValueError:
            del starts[0]
            continue
        yield header
        for size in _size_once_written(file, header):
            yield size
        end = header.data_start + (size or 0)
        starts = [end + length for length in _DESCRIPTOR_BYTES] if header.size is None else [end]


def _size_once_written(file: IO[bytes], header: MemberHeader) -> Iterator[int | None]:
    if header.size is not None:
        while file.seek(0, io.SEEK_END) < header.data_start + header.size:
            yield None
        yield header.size
        return
    searched = 0
    while True:
        file.seek(header.data_start + searched)
        data, at = file.read(_SEARCH_BYTES), -1
        whole_before = max(0, len(data) - _DESCRIPTOR.size + 1)
        # The data may hold the same four bytes by chance, but hardly with its own length behind them.
        while 0 <= (at := data.find(_DESCRIPTOR_MAGIC, at + 1)) < whole_before:
            if _DESCRIPTOR.unpack_from(data, at)[1] == (searched + at) % 2**32:
                yield searched + at
                return
        searched += whole_before
        if len(data) < _SEARCH_BYTES:
            yield None
