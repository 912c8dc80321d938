"""The external merge sort: gather entries, radix-sort them into runs, and merge the runs.

Both halves are stable, which is what brings values to a reducer in input order.
"""

cimport cython
from libc.string cimport memcpy, memset

from pymr._bytes cimport (
    append, append_padded, bytes_of, contents, count_ones, empty, leading_word, leading_zeros,
    load, prefetch, release, reserve, room, span, trailing_zeros
)
from pymr._keys cimport hash_key, read_key, write_key, write_key_and_original
from pymr._runs cimport Cursor
from pymr._stream cimport SHUFFLE, entry_size, group_key, read_entry, write_entry
from pymr._values cimport Codec, write_emitted

from pymr._keys import encode_key
from pymr.limits import record_too_large
from pymr.segments import BLOCK_SIZE

cdef enum:
    INSERTION_SORT_LIMIT = 32
    WIDEST_DIGIT = 11
    STRETCHES = 3
    PREFETCH_DISTANCE = 24

cdef size_t LARGEST_BLOCK = BLOCK_SIZE
# No key starts with 0xFF, so this word sorts after all of them.
cdef u64 EXHAUSTED = ~(<u64> 0)

# How to gather a digit from stretches of a word's bits.
cdef struct Digit:
    int bits
    int shifts[STRETCHES]
    u64 masks[STRETCHES]

# Slots whose keys agree on their first `depth` bytes, and that are yet to be sorted.
cdef struct Tie:
    size_t start
    size_t count
    size_t depth


cdef inline void load_word(Slot* slot, const Entry* entry, size_t depth) noexcept nogil:
    slot.word = leading_word(entry.key.data + depth, entry.key.size - depth)
    slot.key_ends = entry.key.size <= depth + 8


cdef inline size_t common_prefix(const u8* a, const u8* b, size_t most) noexcept nogil:
    """No key is a prefix of another, so two keys differ before either ends."""
    cdef size_t size = 0
    while size < most and load(a + size) == load(b + size):
        size += 8
    if size >= most:
        return most
    return min(most, size + <size_t> trailing_zeros(load(a + size) ^ load(b + size)) // 8)


cdef inline void insertion_sort(Slot* slots, size_t count) noexcept nogil:
    cdef size_t index, hole
    cdef Slot moving
    for index in range(1, count):
        moving = slots[index]
        hole = index
        while hole and slots[hole - 1].word > moving.word:
            slots[hole] = slots[hole - 1]
            hole -= 1
        slots[hole] = moving


cdef inline Digit top_digit(u64 differing, int most_bits) noexcept nogil:
    """The highest bits that differ. In text they lie in short stretches, one for each character."""
    cdef Digit digit
    cdef int stretch, top, length
    cdef u64 bits
    memset(&digit, 0, sizeof(Digit))
    digit.bits = min(most_bits, count_ones(differing))
    cdef int left = digit.bits
    for stretch in range(STRETCHES):
        if left:
            top = 64 - leading_zeros(differing)
            length = min(left, leading_zeros(~(differing << (64 - top)) | 1))
            bits = ((<u64> 1) << length) - 1
            differing ^= bits << (top - length)
            left -= length
            digit.shifts[stretch], digit.masks[stretch] = top - length - left, bits << left
    for stretch in range(STRETCHES):  # More stretches were left than a digit can take.
        digit.shifts[stretch] += left
        digit.masks[stretch] >>= left
    digit.bits -= left
    return digit


cdef inline size_t digit_of(u64 word, const Digit* digit) noexcept nogil:
    return (
        word >> digit.shifts[0] & digit.masks[0]
        | word >> digit.shifts[1] & digit.masks[1]
        | word >> digit.shifts[2] & digit.masks[2]
    )


cdef void sort_words(Slot* slots, Slot* spare, size_t count, bint into_spare) noexcept nogil:
    """A most-significant-digit radix sort that skips the bits on which all words agree."""
    cdef u32 ends[1 << WIDEST_DIGIT]
    cdef u64 differing = 0
    cdef size_t index, start = 0, size
    if count > INSERTION_SORT_LIMIT:
        for index in range(count):
            differing |= slots[index].word ^ slots[0].word
    else:
        insertion_sort(slots, count)
    if not differing:
        if into_spare:
            memcpy(spare, slots, count * sizeof(Slot))
        return

    cdef Digit digit = top_digit(differing, min(<int> WIDEST_DIGIT, 65 - leading_zeros(count)))
    cdef size_t buckets = 1 << digit.bits
    memset(ends, 0, sizeof(u32) * buckets)
    for index in range(count):
        ends[digit_of(slots[index].word, &digit)] += 1
    for index in range(buckets):
        size = ends[index]
        ends[index] = start
        start += size
    for index in range(count):
        start = digit_of(slots[index].word, &digit)
        spare[ends[start]] = slots[index]
        ends[start] += 1
    start = 0
    for index in range(buckets):
        size = ends[index] - start
        if size > 1:
            sort_words(spare + start, slots + start, size, not into_spare)
        elif size and not into_spare:
            slots[start] = spare[start]
        start += size


cdef int sort_slots(
    Slot* slots, Slot* spare, size_t count, const u8* arena, size_t depth
) except -1:
    """Sort by whole keys, eight bytes at a time, and mark the slots that repeat a key.

    The slots hold the words at `depth`, before which all the keys agree.
    """
    cdef Buffer ties = Buffer(NULL, 0, 0)
    cdef Tie tie = Tie(0, count, depth), deeper
    cdef Entry entry
    cdef size_t index, first, end
    try:
        append(&ties, &tie, sizeof(Tie))
        while ties.size:
            ties.size -= sizeof(Tie)
            memcpy(&tie, ties.data + ties.size, sizeof(Tie))
            first, end = tie.start, tie.start + tie.count
            if tie.depth > depth:
                for index in range(first, end):
                    if index + PREFETCH_DISTANCE < end:
                        prefetch(arena + slots[index + PREFETCH_DISTANCE].offset)
                    read_entry(arena + slots[index].offset, &entry)
                    load_word(&slots[index], &entry, tie.depth)
            sort_words(slots + first, spare + first, tie.count, False)
            for index in range(first + 1, end + 1):
                if index < end and slots[index].word == slots[first].word:
                    slots[index].repeats_key = slots[first].key_ends
                    continue
                if index - first > 1 and not slots[first].key_ends:
                    deeper = Tie(first, index - first, tie.depth + 8)
                    append(&ties, &deeper, sizeof(Tie))
                    prefetch(arena + slots[first].offset)
                first = index
    finally:
        release(&ties)
    return 0


cdef class KeyHash:
    """A partitioner that works on encoded keys, with no Python object made."""

    cdef int hash(self, Slice key) except -1:
        raise NotImplementedError

    def __call__(self, key, parts):
        encoded = encode_key(key)
        return self.hash(bytes_of(encoded)) % parts


@cython.final
cdef class Sorter(Sink):
    """Gathers pairs, and spills them as a sorted run whenever `memory` is full.

    `new_run()` opens the file for each. A run's index gets about `samples` keys, or more.
    """

    def __init__(
        self, Codec codec, Pulse pulse, new_run, *, size_t memory, size_t record_limit,
        size_t parts, size_t samples, partitioner=None, sort_key=None
    ):
        super().__init__(codec)
        self.activity = SHUFFLE
        self.pulse, self.new_run = pulse, new_run
        self.memory, self.record_limit = memory, record_limit
        self.parts, self.samples = parts, samples
        self.partitioner, self.sort_key = partitioner, sort_key
        reserve(&self.arena, memory + 4096)

    def __dealloc__(self):
        release(&self.arena)
        release(&self.gathered)

    cdef int put(self, object key, object value) except -1:
        cdef Buffer* staged = &self.staged
        cdef Entry entry
        empty(staged)
        entry.key.size = write_key_and_original(staged, key, self.codec)
        entry.original.size = staged.size - entry.key.size
        entry.sort_key_size = 0
        cdef size_t key_start = 0, values_start = staged.size
        if self.sort_key is None:
            write_emitted(staged, value, self.codec)
        else:
            self.codec.write(staged, value)
        entry.values = span(NULL, staged.size - values_start)
        if self.sort_key is not None:
            # The sort key must follow the key directly.
            key_start = staged.size
            room(staged, entry.key.size)
            append(staged, staged.data, entry.key.size)
            write_key(staged, value if self.sort_key is True else self.sort_key(value), 0)
            entry.sort_key_size = staged.size - key_start - entry.key.size
        entry.original.data = staged.data + entry.key.size
        entry.values.data = staged.data + values_start
        entry.key = span(staged.data + key_start, entry.key.size + entry.sort_key_size)
        entry.count = 1
        self.records += 1
        self.bytes += values_start + entry.values.size
        return self.add_entry(&entry)

    cdef int check(self, object key, object value) except -1:
        empty(&self.staged)
        write_key(&self.staged, key, 0)
        return 0

    cdef int put_entry(self, const Entry* entry) except -1:
        if self.sort_key is not None:
            return Sink.put_entry(self, entry)
        self.records += entry.count
        self.bytes += entry.key.size + entry.original.size + entry.values.size
        return self.add_entry(entry)

    cdef int add_entry(self, const Entry* entry) except -1:
        cdef size_t size = entry_size(entry)
        if size > self.record_limit + 256:
            raise record_too_large(self.record_limit)
        if self.arena.size + size + 2 * sizeof(Slot) * (self.count + 1) > self.memory:
            self.spill()
        write_entry(&self.arena, entry)
        if not self.count:
            self.shared_size = min(entry.key.size - 1, sizeof(self.shared) - 8)
            memcpy(self.shared, entry.key.data, self.shared_size)
        self.shared_size = common_prefix(self.shared, entry.key.data, self.shared_size)
        self.count += 1
        return 0

    cdef int part_of(self, const Entry* entry) except -1:
        if self.partitioner is None:
            return hash_key(group_key(entry)) % self.parts
        if isinstance(self.partitioner, KeyHash):
            return (<KeyHash> self.partitioner).hash(group_key(entry)) % self.parts
        self.pulse.vitals.ticks += 1
        return self.partitioner(read_key(group_key(entry), entry.original, self.codec))

    cdef int spill(self) except -1:
        if not self.count:
            return 0
        self.pulse.tick(SHUFFLE)
        # The slots follow the entries, so that one allocation bounds both.
        cdef size_t count = self.count, index, start = 0
        cdef size_t address = <size_t> room(&self.arena, 2 * sizeof(Slot) * count + 16)
        cdef Slot* slots = <Slot*> ((address + 15) & ~(<size_t> 15))
        cdef Slot* spare = slots + count
        cdef const u8* position = self.arena.data
        cdef Entry entry
        cdef size_t depth = self.shared_size
        for index in range(count):
            slots[index].offset = position - self.arena.data
            position = read_entry(position, &entry)
            load_word(&slots[index], &entry, depth)
            slots[index].part = self.part_of(&entry) if self.parts > 1 else 0
            slots[index].repeats_key = False

        cdef size_t* ends = <size_t*> room(&self.gathered, (self.parts + 1) * sizeof(size_t))
        memset(ends, 0, (self.parts + 1) * sizeof(size_t))
        if self.parts > 1:
            for index in range(count):
                ends[slots[index].part + 1] += 1
            for index in range(self.parts):
                ends[index + 1] += ends[index]
            for index in range(count):
                spare[ends[slots[index].part]] = slots[index]
                ends[slots[index].part] += 1
            slots, spare = spare, slots
        else:
            ends[0] = count
        part_ends = [ends[index] for index in range(self.parts)]

        cdef RunWriter run
        with self.new_run() as stream:
            run = RunWriter(stream, min(LARGEST_BLOCK, self.arena.size // self.samples))
            for end in part_ends:
                sort_slots(slots + start, spare + start, end - start, self.arena.data, depth)
                self.write_slots(run, slots + start, end - start)
                run.end_part()
                start = end
            run.finish()
        self.spilled_records += run.records
        self.spilled_bytes += run.size
        self.count = self.arena.size = 0
        if self.arena.capacity > self.memory + 4096:  # One huge record made it grow.
            reserve(&self.arena, self.memory + 4096)
        return 0

    cdef int write_slots(self, RunWriter run, const Slot* slots, size_t count) except -1:
        """Write sorted slots, joining the values of equal keys under one copy of the key."""
        cdef const u8* arena = self.arena.data
        cdef const u8* ahead
        cdef Entry entry, first
        cdef size_t index, usual_size = self.arena.size // self.count
        cdef bint more
        first.count = 0
        for index in range(count):
            if index + PREFETCH_DISTANCE < count:
                ahead = arena + slots[index + PREFETCH_DISTANCE].offset
                prefetch(ahead)
                prefetch(ahead + min(<size_t> 63, usual_size))
                prefetch(ahead + min(<size_t> 127, usual_size))
            read_entry(arena + slots[index].offset, &entry)
            more = index + 1 < count and slots[index + 1].repeats_key
            if first.count and self.gathered.size + entry.values.size > LARGEST_BLOCK:
                run.add(&first)
                first.count = self.gathered.size = 0
            if first.count:
                first.count += entry.count
            elif more and entry.values.size < LARGEST_BLOCK:
                first = entry
            else:
                run.add(&entry)
                continue
            append_padded(&self.gathered, entry.values)
            first.values = contents(&self.gathered)
            if not more:
                run.add(&first)
                first.count = self.gathered.size = 0
        self.pulse.vitals.ticks += 1
        return 0

    def finish(self):
        self.spill()
        release(&self.arena)


@cython.final
cdef class Merger:
    """A loser tree over cursors. Of equal keys, the earlier cursor's comes first."""

    def __init__(self, list cursors not None):
        self.cursors = cursors
        self.count = len(cursors)
        self.words = <u64*> room(&self.memory, 3 * 8 * self.count)
        self.entries = <const Entry**> (self.words + self.count)
        self.losers = <Py_ssize_t*> (self.words + 2 * self.count)
        cdef Py_ssize_t source
        for source in range(self.count):
            self.entries[source] = &(<Cursor?> cursors[source]).entry
            self.refill(source)
        if self.count:
            self.winner = self.play(1)
            self.entry = self.entries[self.winner]

    def __dealloc__(self):
        release(&self.memory)

    @cython.boundscheck(False)
    @cython.wraparound(False)
    cdef int refill(self, Py_ssize_t source) except -1:
        if (<Cursor> self.cursors[source]).advance():
            self.words[source] = leading_word(
                self.entries[source].key.data, self.entries[source].key.size
            )
        else:
            self.words[source] = EXHAUSTED
            self.entries[source] = NULL
        return 0

    cdef bint breaks_tie(self, Py_ssize_t a, Py_ssize_t b) noexcept:
        """Whether `a` comes before `b`, given that their first words are equal."""
        if self.entries[a] == NULL or self.entries[b] == NULL:
            return self.entries[a] != NULL
        cdef Slice first = self.entries[a].key, second = self.entries[b].key
        cdef size_t most = min(first.size, second.size)
        cdef size_t same = common_prefix(first.data, second.data, most)
        return first.data[same] < second.data[same] if same < most else a < b

    cdef Py_ssize_t play(self, Py_ssize_t node) noexcept:
        """Fill in the losers below `node`, and return its winner."""
        if node >= self.count:
            return node - self.count
        cdef Py_ssize_t a = self.play(2 * node), b = self.play(2 * node + 1)
        cdef bint tied = self.words[a] == self.words[b]
        if self.breaks_tie(b, a) if tied else self.words[b] < self.words[a]:
            a, b = b, a
        self.losers[node] = b
        return a

    cdef int advance(self) except -1:
        cdef Py_ssize_t winner = self.winner, rival, exchange
        cdef Py_ssize_t node = (winner + self.count) >> 1
        cdef bint loses
        self.refill(winner)
        while node:
            rival = self.losers[node]
            loses = self.words[rival] < self.words[winner]
            if self.words[rival] == self.words[winner]:
                loses = self.breaks_tie(rival, winner)
            # Who wins is a coin toss, so a branch here would mispredict half the time.
            exchange = (rival ^ winner) & -(<Py_ssize_t> loses)
            self.losers[node] = rival ^ exchange
            winner ^= exchange
            node >>= 1
        self.winner = winner
        self.entry = self.entries[winner]
        return 0

    def drain_into(self, RunWriter run not None, Pulse pulse not None):
        """Merge everything into one longer run."""
        while self.entry != NULL:
            run.add(self.entry)
            pulse.vitals.ticks += 1
            self.advance()
