"""The hash table under map-side combining: it finds each pair's row, a batch at a time.

A lookup misses the cache twice, once for the slot and once for the row. Working in batches lets
the misses of many lookups overlap.
"""

from libc.string cimport memset

from pymr._bytes cimport (
    append, append_padded, empty, equal_padded, get_varint, load, low_bytes, mix, prefetch,
    put_varint, release, reserve, room, span
)
from pymr._stream cimport SHUFFLE

import os

from pymr.limits import record_too_large

cdef enum:
    LONGEST_INLINE_KEY = 15
    # No key starts with this byte.
    LONG_KEY = 0xFF
    FIRST_SLOTS = 1024
    QUEUE_BYTES = 65536

cdef extern from *:
    const u64 GOLDEN "0x9E3779B97F4A7C15ULL"
    const u64 ALL "(~0ULL)"


cdef inline u64 hash_long_key(const u8* key, size_t size, u64 seed) noexcept nogil:
    cdef size_t start = 0
    cdef u64 state = seed
    while start + 16 < size:
        state = mix(load(key + start) ^ state, load(key + start + 8) ^ seed ^ GOLDEN) + state
        start += 16
    return mix(load(key + size - 16) ^ state, load(key + size - 8) ^ seed ^ GOLDEN) + state


cdef inline Slice long_key(const Row* row, const Buffer* store) noexcept nogil:
    return span(store.data + <u32> row.second_word, row.second_word >> 32)


cdef class Table(Sink):
    """A subclass queues pairs, absorbs them into their rows, and drains the rows to the sorter."""

    def __init__(self, Sorter sorter not None, size_t memory):
        super().__init__(sorter.codec)
        self.activity = SHUFFLE
        self.sorter, self.memory = sorter, memory
        self.seed = int.from_bytes(os.urandom(8), "big")
        reserve(&self.rows, memory)
        self.clear()

    def __dealloc__(self):
        release(&self.slots)
        release(&self.rows)
        release(&self.long_keys)
        release(&self.queued)

    cdef int enqueue(self, size_t key_size, size_t original_size, i64 number) except -1:
        """Take the key, original and value that were just written to `queued`."""
        cdef Waiting* pair = &self.waiting[self.waiting_count]
        cdef size_t size = self.queued.size - self.queued_size
        pair.offset = self.queued_size
        pair.key_size = key_size
        pair.original_size = original_size
        pair.value_size = size - key_size - original_size
        pair.number = number
        if size > QUEUE_BYTES and size > self.sorter.record_limit + 256:
            raise record_too_large(self.sorter.record_limit)
        self.queued_size = self.queued.size
        self.waiting_count += 1
        if self.waiting_count == BATCH or self.queued_size > QUEUE_BYTES:
            self.process()
        return 0

    cdef int process(self) except -1:
        self.find_rows()
        self.absorb()
        self.records += self.waiting_count
        self.bytes += self.queued_size
        self.waiting_count = self.queued_size = 0
        empty(&self.queued)
        return self.drain() if self.used() > self.memory else 0

    cdef int find_rows(self) except -1:
        if 2 * (self.row_count + BATCH) > self.mask:
            self.resize(2 * (<size_t> self.mask + 1))
        room(&self.rows, BATCH * sizeof(Row))
        # A slot holds a row's hash above its number plus one.
        cdef u64* slots = <u64*> self.slots.data
        cdef Row* rows = <Row*> self.rows.data
        cdef Row* row
        cdef Waiting* pair
        cdef const u8* key
        cdef size_t index, size, count = self.waiting_count
        cdef u32 place, mask = self.mask
        cdef u64 slot, seed = self.seed, tail
        for index in range(count):
            pair = &self.waiting[index]
            key = self.queued.data + pair.offset
            size = pair.key_size
            if size <= LONGEST_INLINE_KEY:
                tail = low_bytes(size & 7)
                slot = -(<u64> (size >> 3))
                pair.first_word = load(key) & (tail | slot)
                pair.second_word = load(key + 8) & tail & slot | (<u64> size) << 56
                pair.hash = mix(pair.first_word ^ seed, pair.second_word ^ GOLDEN) * GOLDEN >> 32
            else:
                pair.first_word = hash_long_key(key, size, seed) | LONG_KEY
                pair.second_word = ALL
                pair.hash = pair.first_word >> 32
            prefetch(&slots[pair.hash & mask])
        for index in range(count):
            row = rows + <u32> slots[self.waiting[index].hash & mask] - 1
            prefetch(row)
            prefetch(&row.count)
        for index in range(count):
            pair = &self.waiting[index]
            place = pair.hash & mask
            while True:
                slot = slots[place]
                if slot >> 32 == pair.hash and slot:
                    pair.row = <u32> slot - 1
                    row = &rows[pair.row]
                    if row.first_word == pair.first_word and (
                        row.second_word == pair.second_word
                        or pair.second_word == ALL and equal_padded(
                            long_key(row, &self.long_keys),
                            span(self.queued.data + pair.offset, pair.key_size),
                        )
                    ):
                        break
                elif not slot:
                    pair.row = self.row_count
                    self.add_row(pair)
                    slots[place] = (<u64> pair.hash) << 32 | self.row_count
                    break
                place = (place + 1) & mask
        return 0

    cdef int add_row(self, const Waiting* pair) except -1:
        cdef Row* row = <Row*> (self.rows.data + self.rows.size)
        cdef const u8* key = self.queued.data + pair.offset
        cdef Buffer* store = &self.long_keys
        memset(row, 0, sizeof(Row))
        row.first_word, row.second_word = pair.first_word, pair.second_word
        if pair.original_size:
            row.original_and_state = store.size << 2
            store.size = put_varint(room(store, 10), pair.original_size) - store.data
            append_padded(store, span(key + pair.key_size, pair.original_size))
        if pair.key_size > LONGEST_INLINE_KEY:
            row.second_word = (<u64> pair.key_size) << 32 | store.size
            append_padded(store, span(key, pair.key_size))
        self.rows.size += sizeof(Row)
        self.row_count += 1
        return 0

    cdef int resize(self, size_t count) except -1:
        cdef Buffer old = self.slots, new = Buffer(NULL, 0, 0)
        cdef size_t index, place
        cdef u64 slot
        reserve(&new, 8 * count)
        new.size = 8 * count
        memset(new.data, 0, new.size)
        self.slots, self.mask = new, count - 1
        for index in range(old.size // 8):
            slot = (<u64*> old.data)[index]
            if slot:
                place = slot >> 32 & self.mask
                while (<u64*> new.data)[place]:
                    place = (place + 1) & self.mask
                (<u64*> new.data)[place] = slot
        release(&old)
        return 0

    cdef void describe(self, const Row* row, Entry* entry) noexcept:
        """Point an entry at a row's key and original."""
        cdef u64 size
        if <u8> row.first_word == LONG_KEY:
            entry.key = long_key(row, &self.long_keys)
        else:
            entry.key = span(<const u8*> row, row.second_word >> 56)
        entry.sort_key_size = entry.original.size = 0
        if row.original_and_state >> 2:
            entry.original.data = get_varint(
                self.long_keys.data + (row.original_and_state >> 2), &size
            )
            entry.original.size = size

    cdef size_t used(self) noexcept:
        # Growing the slots holds the old ones beside twice as many new ones.
        return self.rows.size + 3 * self.slots.size + self.long_keys.size

    cdef int absorb(self) except -1:
        raise NotImplementedError

    cdef int drain(self) except -1:
        raise NotImplementedError

    cdef int clear(self) except -1:
        self.row_count = self.rows.size = self.slots.size = 0
        reserve(&self.rows, 0)  # Gives the pages back, as the next batch may need others.
        reserve(&self.rows, self.memory)
        empty(&self.long_keys)
        append(&self.long_keys, b"\0", 1)  # So that no original is at place 0.
        return self.resize(FIRST_SLOTS)

    def finish(self):
        self.process()
        self.drain()
        release(&self.rows)
        self.sorter.finish()
