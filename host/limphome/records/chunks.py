"""An MCAP file as a run of small chunks: appended in constant memory, and read without an index.

The library's writer keeps every chunk's index in memory, which at two chunks a second grows
without end, and its reader takes too long over the millions of messages of a day's dive.
"""

import shutil
import struct
import tempfile
import zlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import BinaryIO

import zstandard
from mcap import records
from mcap.data_stream import RecordBuilder
from mcap.exceptions import McapError
from mcap.opcode import Opcode
from mcap.stream_reader import StreamReader
from mcap.writer import MCAP0_MAGIC

Entry = tuple[str, int, bytes]  # topic, time in nanoseconds, JSON

_MESSAGE = struct.Struct("<BQHIQQ")  # opcode, length, channel, sequence, log and publish time
_RECORD_HEAD_BYTES = 9
_MAX_CHUNK_BYTES = 64_000_000


def _packed(*parts: records.McapRecord) -> bytes:
    builder = RecordBuilder()
    for part in parts:
        part.write(builder)
    return bytes(builder.end())


class ChunkWriter:
    """`schemas` gives each topic's schema name and JSON Schema. Methods may raise OSError."""

    def __init__(self, file: BinaryIO, folder: Path, schemas: Mapping[str, tuple[str, bytes]]):
        self._file, self._offset = file, 0
        self._indexes = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        self._ids = {topic: number for number, topic in enumerate(schemas, start=1)}
        self._definitions = _packed(
            *(
                records.Schema(self._ids[topic], schema, "jsonschema", name)
                for topic, (name, schema) in schemas.items()
            ),
            *(records.Channel(n, topic, "json", {}, n) for topic, n in self._ids.items()),
        )
        self._compressor = zstandard.ZstdCompressor(level=3)
        self._counts: Counter[int] = Counter()
        self._chunks = self._first_ns = self._last_ns = 0
        self._write(MCAP0_MAGIC + _packed(records.Header("", "limphome")) + self._definitions)

    def append(self, entries: Sequence[Entry]) -> None:
        """One chunk, of entries in time order. It is with the kernel when this returns."""
        body = bytearray()
        places: dict[int, list[tuple[int, int]]] = {}
        for topic, time_ns, data in entries:
            channel, length = self._ids[topic], _MESSAGE.size - _RECORD_HEAD_BYTES + len(data)
            places.setdefault(channel, []).append((time_ns, len(body)))
            body += _MESSAGE.pack(Opcode.MESSAGE, length, channel, 0, time_ns, time_ns) + data
        start_ns, end_ns = entries[0][1], entries[-1][1]
        squeezed = self._compressor.compress(body)
        chunk = _packed(
            records.Chunk("zstd", squeezed, end_ns, start_ns, zlib.crc32(body), len(body))
        )
        indexes, offsets = b"", {}
        for channel, found in places.items():
            offsets[channel] = self._offset + len(chunk) + len(indexes)
            indexes += _packed(records.MessageIndex(channel, found))
            self._counts[channel] += len(found)
        index = records.ChunkIndex(
            len(chunk), self._offset, "zstd", len(squeezed), end_ns,
            len(indexes), offsets, start_ns, len(body),
        )  # fmt: skip
        self._write(chunk + indexes)
        self._indexes.write(_packed(index))
        self._first_ns = self._first_ns if self._chunks else start_ns
        self._chunks, self._last_ns = self._chunks + 1, end_ns

    def finish(self) -> None:
        """The summary, with which viewers can seek."""
        self._write(_packed(records.DataEnd(0)))
        summary_offset, topics = self._offset, len(self._ids)
        statistics = records.Statistics(
            0, topics, dict(self._counts), self._chunks, self._counts.total(),
            self._last_ns, self._first_ns, 0, topics,
        )  # fmt: skip
        self._write(self._definitions + _packed(statistics))
        self._indexes.seek(0)
        shutil.copyfileobj(self._indexes, self._file)
        self._write(_packed(records.Footer(summary_offset, 0, 0)) + MCAP0_MAGIC)

    def close(self) -> None:
        try:
            self._indexes.close()
        finally:
            self._file.close()

    def _write(self, data: bytes) -> None:
        self._file.write(data)
        self._file.flush()
        self._offset += len(data)


class ChunkReader:
    """Yields each chunk's messages by topic, up to where the file was cut."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._topics: dict[int, str] = {}
        self.is_finished = False
        self.damaged_chunks = 0

    def __iter__(self) -> Iterator[dict[str, list[bytes]]]:
        reader = StreamReader(self._file, emit_chunks=True, record_size_limit=_MAX_CHUNK_BYTES)
        decompressor = zstandard.ZstdDecompressor()
        try:
            for record in reader.records:
                if isinstance(record, records.Chunk):
                    yield self._messages(self._body(record, decompressor))
                elif isinstance(record, records.Channel):
                    self._topics[record.id] = record.topic
                elif isinstance(record, records.DataEnd):
                    self.is_finished = True
                    return
        except (McapError, struct.error, ValueError, OverflowError, MemoryError):
            return  # cut short: all that came before is good

    def _body(self, chunk: records.Chunk, decompressor: zstandard.ZstdDecompressor) -> bytes:
        try:
            with decompressor.stream_reader(chunk.data) as stream:
                body = stream.read(min(chunk.uncompressed_size, _MAX_CHUNK_BYTES))
        except zstandard.ZstdError:
            body = b""
        if body and chunk.uncompressed_crc in (0, zlib.crc32(body)):
            return body
        self.damaged_chunks += 1
        return b""

    def _messages(self, body: bytes) -> dict[str, list[bytes]]:
        found: dict[int, list[bytes]] = {channel: [] for channel in self._topics}
        at, head = 0, _MESSAGE.size
        while at + head <= len(body):
            opcode, length, channel, _, _, _ = _MESSAGE.unpack_from(body, at)
            end = at + _RECORD_HEAD_BYTES + length
            if opcode == Opcode.MESSAGE and channel in found:
                found[channel].append(body[at + head : end])
            at = end
        return {self._topics[channel]: messages for channel, messages in found.items()}
