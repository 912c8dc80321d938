"""The hash table under map-side combining: it finds each pair's row, a batch at a time.

A lookup misses the cache twice, once for the slot and once for the row. Working in batches lets
the misses of many lookups overlap.
"""

from libc.string cimport memset

from pymr._bytes cimport (
    append_byte, append_padded, empty, equal_padded, get_varint, load, mix, prefetch, put_varint,
    release, reserve, room, short_text, span
)
from pymr._keys cimport write_key_and_original
from pymr._stream cimport SHUFFLE

import os

from pymr.limits import record_too_large

cdef enum:
    # The first byte of a long key's row. No key starts with it.
    LONG_KEY = 0xFF
    FIRST_SLOTS = 4096
    # A slot holds a row's number, counted from 1, under the top bits of its hash.
    ROW_BITS = 0xFFFFFF

cdef extern from *:
    const u64 GOLDEN "0x9E3779B97F4A7C15ULL"


cdef inline u32 hash_words(u64 first, u64 second, u64 seed) noexcept nogil:
    return mix(first ^ seed, second ^ GOLDEN) * GOLDEN >> 32


cdef inline u64 hash_long_key(const u8* key, size_t size, u64 seed) noexcept nogil:
    cdef size_t start = 0
    cdef u64 state = seed
    while start + 16 < size:
        state = mix(load(key + start) ^ state, load(key + start + 8) ^ seed ^ GOLDEN) + state
        start += 16
    return mix(load(key + size - 16) ^ state, load(key + size - 8) ^ seed ^ GOLDEN) + state


cdef inline bint is_long(u64 first_word) noexcept nogil:
    return <u8> first_word == LONG_KEY


cdef inline Slice long_key(const Row* row, const Buffer* store) noexcept nogil:
    return span(store.data + <u32> row.second_word, row.second_word >> 32)


cdef class Table(Sink):
    """A subclass queues pairs, absorbs them into their rows, and drains the rows to the sorter."""

    def __init__(self, Sorter sorter not None, size_t memory):
        super().__init__(sorter.codec)
        self.activity = SHUFFLE
        self.sorter, self.memory = sorter, min(memory, sizeof(Row) * ROW_BITS)
        self.seed = int.from_bytes(os.urandom(8), "big")
        self.clear()

    def __dealloc__(self):
        release(&self.slots)
        release(&self.row_memory)
        release(&self.long_keys)
        release(&self.queued)

    cdef int check(self, object key, object value) except -1:
        return self.sorter.check(key, value)

    cdef int stage_key(self, object key) except -1:
        return self.stage_encoded(write_key_and_original(&self.queued, key, self.codec))

    cdef int stage_encoded(self, size_t key_size) except -1:
        """Stage the key, and the original after it, that were just written to `queued`."""
        cdef const u8* key = self.queued.data + self.queued_size
        cdef Waiting* pair = &self.waiting[self.waiting_count]
        cdef ShortText words
        pair.key_size = key_size
        pair.original_size = self.queued.size - self.queued_size - key_size
        if key_size <= LONGEST_INLINE_KEY:
            words = short_text(key, key_size)
            stage_words(self, words.low, words.high | (<u64> key_size) << 56)
        else:
            stage_words(self, hash_long_key(key, key_size, self.seed) | LONG_KEY, 0)
        return 0

    cdef int process(self) except -1:
        if self.queued_size > self.sorter.record_limit + 65536:
            raise record_too_large(self.sorter.record_limit)
        self.find_rows()
        self.absorb()
        self.records += self.waiting_count
        self.bytes += self.queued_size
        self.waiting_count = self.queued_size = 0
        empty(&self.queued)
        return self.drain() if self.used() > self.memory else 0

    cdef int find_rows(self) except -1:
        # A sparser table has fewer collisions, where memory allows one.
        cdef u32 sparseness = 4 if 16 * self.slots.size < self.memory else 2
        if sparseness * self.row_count + 2 * BATCH > self.mask:
            self.resize(2 * (<size_t> self.mask + 1))
        cdef const u32* slots = <u32*> self.slots.data
        cdef const Row* rows = self.rows
        cdef const Row* row
        cdef Waiting* pair
        cdef size_t index, count = self.waiting_count, missed = 0
        cdef u32 mask = self.mask
        cdef u64 seed = self.seed
        cdef u8 misses[BATCH]
        for index in range(count):
            pair = &self.waiting[index]
            pair.hash = hash_words(pair.first_word, pair.second_word, seed)
            prefetch(slots + (pair.hash & mask))
        # Most keys are in the first slot tried. Finding those takes no branch to mispredict.
        for index in range(count):
            pair = &self.waiting[index]
            pair.row = (slots[pair.hash & mask] & ROW_BITS) - 1
            prefetch(rows + <int> pair.row)
        for index in range(count):
            pair = &self.waiting[index]
            row = rows + <int> pair.row
            misses[missed] = index
            missed += (row.first_word ^ pair.first_word | row.second_word ^ pair.second_word) != 0
        for index in range(missed):
            pair = &self.waiting[misses[index]]
            prefetch(rows + (slots[(pair.hash + 1) & mask] & ROW_BITS) - 1)
            if is_long(pair.first_word):
                prefetch(self.long_keys.data + <u32> rows[<int> pair.row].second_word)
        for index in range(missed):
            pair = &self.waiting[misses[index]]
            pair.row = self.find_row(pair)
        return 0

    cdef u32 find_row(self, const Waiting* pair) except? 0:
        cdef u32* slots = <u32*> self.slots.data
        cdef u32 place = pair.hash & self.mask
        cdef const Row* row
        while slots[place]:
            row = self.rows + (slots[place] & ROW_BITS) - 1
            if (slots[place] ^ pair.hash) <= ROW_BITS and row.first_word == pair.first_word and (
                equal_padded(
                    long_key(row, &self.long_keys),
                    span(self.queued.data + pair.offset, pair.key_size),
                )
                if is_long(pair.first_word) else row.second_word == pair.second_word
            ):
                return row - self.rows
            place = (place + 1) & self.mask
        self.add_row(pair)
        slots[place] = pair.hash & ~ROW_BITS | self.row_count
        return self.row_count - 1

    cdef int add_row(self, const Waiting* pair) except -1:
        cdef Row* row = self.rows + self.row_count
        cdef const u8* key = self.queued.data + pair.offset
        cdef Buffer* store = &self.long_keys
        memset(row, 0, sizeof(Row))
        row.first_word, row.second_word = pair.first_word, pair.second_word
        if pair.original_size:
            row.original_and_state = store.size << 2
            store.size = put_varint(room(store, 10), pair.original_size) - store.data
            append_padded(store, span(key + pair.key_size, pair.original_size))
        if is_long(pair.first_word):
            row.second_word = (<u64> pair.key_size) << 32 | store.size
            append_padded(store, span(key, pair.key_size))
        self.row_count += 1
        return 0

    cdef int resize(self, size_t count) except -1:
        """Rows go back in the order first seen, so frequent keys keep their first slots."""
        cdef u32 hashes[BATCH]
        cdef u32 first = 0, index, place, size
        cdef const Row* row
        release(&self.slots)
        reserve(&self.slots, 4 * count)
        self.slots.size, self.mask = 4 * count, count - 1
        cdef u32* slots = <u32*> memset(self.slots.data, 0, self.slots.size)
        while first < self.row_count:
            size = min(<u32> BATCH, self.row_count - first)
            for index in range(size):
                row = self.rows + first + index
                hashes[index] = hash_words(
                    row.first_word, 0 if is_long(row.first_word) else row.second_word, self.seed
                )
                prefetch(slots + (hashes[index] & self.mask))
            for index in range(size):
                place = hashes[index] & self.mask
                while slots[place]:
                    place = (place + 1) & self.mask
                slots[place] = hashes[index] & ~ROW_BITS | (first + index + 1)
            first += size
        return 0

    cdef void describe(self, const Row* row, Entry* entry) noexcept:
        """Point an entry at a row's key and original."""
        cdef u64 size
        if is_long(row.first_word):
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
        """Bytes in use, counting the slots as they will be when they next double."""
        return sizeof(Row) * self.row_count + 2 * self.slots.size + self.long_keys.size

    cdef int absorb(self) except -1:
        raise NotImplementedError

    cdef int drain(self) except -1:
        raise NotImplementedError

    cdef int clear(self) except -1:
        release(&self.row_memory)  # Gives the pages back, as the next batch may need others.
        reserve(&self.row_memory, self.memory + (BATCH + 4) * sizeof(Row))
        # An empty slot leads to the row before the first, which matches no key.
        self.rows = <Row*> ((<size_t> self.row_memory.data + 95) & ~(<size_t> 63))
        memset(self.rows - 1, 0, sizeof(Row))
        self.row_count = 0
        empty(&self.long_keys)
        append_byte(&self.long_keys, 0)  # So that no original is at place 0.
        return self.resize(FIRST_SLOTS)

    def finish(self):
        self.process()
        self.drain()
        release(&self.row_memory)
        self.sorter.finish()
