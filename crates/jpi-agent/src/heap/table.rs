//! The hash table that a thread's probes count in, by context and class. `HeapProbes.java` repeats its search.
//!
//! Only the thread itself writes it or makes it grow, so its probes need no lock. Others only read.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI32, AtomicI64};

pub const MIX: i64 = 0x9e37_79b9_7f4a_7c15_u64.cast_signed();
const FIRST_LEN: usize = 32;
/// `HeapProbes.FOLDED`.
const FOLDED: i64 = -1 << 32;

/// Where a thread is, as its probes keep it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Context {
    /// A hash of the included methods on the stack. It is 0 if there are none.
    pub callers: i64,
    /// The id of the line that runs in the innermost.
    pub line: u32,
}

/// What `HeapProbes.classWord` and `HeapProbes.type` give.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ClassKey {
    pub word: i32,
    /// Never 0. The sign bit is set for the result of a virtual call of `clone`.
    pub hash: i32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Key {
    pub context: Context,
    pub class: ClassKey,
}

impl Key {
    /// All but the class's hash, as an entry has it.
    #[inline]
    fn word(self) -> i64 {
        self.context.callers.wrapping_add((i64::from(self.class.word) << 32) + i64::from(self.context.line))
    }

    pub fn folded(self) -> Key {
        let callers = if self.context.callers == 0 { 0 } else { FOLDED };
        Key { context: Context { callers, ..self.context }, ..self }
    }
}

/// An instance's size, or how an array's follows from its length.
#[derive(Clone, Copy, Debug, Default)]
pub struct Layout(i32);

impl Layout {
    pub fn instance(bytes: i64) -> Layout {
        Layout(bytes as i32)
    }

    /// `element` and `alignment` are powers of two.
    pub fn array(header: i64, element: i64, alignment: i64) -> Layout {
        Layout(((header + alignment - 1) << 16 | (-alignment << 2 & 0xffff) | i64::from(element.ilog2())) as i32)
    }

    /// `length` is negative for an instance.
    #[inline]
    pub fn size(self, length: i32) -> i64 {
        if length < 0 {
            return self.0.into();
        }
        ((i64::from(length) << (self.0 & 3)) + i64::from(self.0 >> 16)) & i64::from(self.0 as i16 >> 2)
    }
}

#[derive(Default)]
#[repr(C, align(32))]
struct Entry {
    context: AtomicI64,
    class_hash: AtomicI32,
    layout: AtomicI32,
    objects: AtomicI64,
    /// What probes may still count here. The object that would take it below 0 goes to the slow path.
    bytes_left: AtomicI64,
}

/// What probes need not see of an entry.
struct Row<T> {
    key: Key,
    entry: usize,
    /// The bytes counted since they were last taken, plus the entry's `bytes_left`.
    granted: i64,
    objects_taken: i64,
    value: T,
}

pub struct Table<T> {
    entries: Vec<Entry>,
    row_of_entry: Vec<u32>,
    rows: Vec<Row<T>>,
}

impl<T> Default for Table<T> {
    fn default() -> Self {
        Table { entries: Vec::new(), row_of_entry: Vec::new(), rows: Vec::new() }
    }
}

impl<T> Table<T> {
    pub fn len(&self) -> usize {
        self.rows.len()
    }

    /// The address, and the mask of offsets. The table must not be empty.
    pub fn place(&self) -> (i64, i64) {
        (self.entries.as_ptr() as i64, ((self.entries.len() - 1) * size_of::<Entry>()) as i64)
    }

    /// The key's entry, or the free one where it belongs.
    #[inline]
    fn search(&self, key: Key) -> usize {
        let hash = key.word().wrapping_add(key.class.hash.into()).wrapping_mul(MIX).cast_unsigned() >> 39;
        let mut index = hash as usize / size_of::<Entry>();
        loop {
            index &= self.entries.len() - 1;
            let entry = &self.entries[index];
            let class_hash = entry.class_hash.load(Relaxed);
            if class_hash == 0 || (class_hash, entry.context.load(Relaxed)) == (key.class.hash, key.word()) {
                return index;
            }
            index += 1;
        }
    }

    #[inline]
    pub fn find(&self, key: Key) -> Option<usize> {
        let index = (!self.entries.is_empty()).then(|| self.search(key))?;
        (self.entries[index].class_hash.load(Relaxed) != 0).then(|| self.row_of_entry[index] as usize)
    }

    /// Adds a key that it lacks, and returns its row. This may change [`Self::place`].
    pub fn insert(&mut self, key: Key, layout: Layout, value: T) -> usize {
        if self.rows.len() * 2 >= self.entries.len() {
            let len = FIRST_LEN.max(self.entries.len() * 2);
            let mut old = std::mem::replace(&mut self.entries, (0..len).map(|_| Entry::default()).collect());
            self.row_of_entry = vec![0; len];
            for row in 0..self.rows.len() {
                self.settle(row, std::mem::take(&mut old[self.rows[row].entry]));
            }
        }
        self.rows.push(Row { key, entry: 0, granted: 0, objects_taken: 0, value });
        let (context, class_hash) = (key.word().into(), key.class.hash.into());
        self.settle(self.rows.len() - 1, Entry { context, class_hash, layout: layout.0.into(), ..Entry::default() });
        self.rows.len() - 1
    }

    fn settle(&mut self, row: usize, entry: Entry) {
        let index = self.search(self.rows[row].key);
        (self.entries[index], self.row_of_entry[index], self.rows[row].entry) = (entry, row as u32, index);
    }

    #[inline]
    pub fn layout(&self, row: usize) -> Layout {
        Layout(self.entries[self.rows[row].entry].layout.load(Relaxed))
    }

    #[inline]
    pub fn value_mut(&mut self, row: usize) -> &mut T {
        &mut self.rows[row].value
    }

    /// Counts an object as a probe would. True if that uses up the row's bytes.
    #[inline]
    pub fn count(&mut self, row: usize, size: i64) -> bool {
        let entry = &mut self.entries[self.rows[row].entry];
        *entry.objects.get_mut() += 1;
        *entry.bytes_left.get_mut() -= size;
        *entry.bytes_left.get_mut() < 0
    }

    /// Lets probes count so many more bytes by themselves.
    #[inline]
    pub fn grant(&mut self, row: usize, bytes: i64) {
        let row = &mut self.rows[row];
        row.granted += bytes - std::mem::replace(self.entries[row.entry].bytes_left.get_mut(), bytes);
    }

    /// Each value, with the objects and bytes that are new since the last call. The thread may be counting meanwhile.
    pub fn take_counts(&mut self) -> impl Iterator<Item = (&T, i64, i64)> {
        self.rows.iter_mut().map(|row| {
            let entry = &self.entries[row.entry];
            let (objects, left) = (entry.objects.load(Relaxed), entry.bytes_left.load(Relaxed));
            let new_objects = objects - std::mem::replace(&mut row.objects_taken, objects);
            (&row.value, new_objects, std::mem::replace(&mut row.granted, left) - left)
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use rustc_hash::FxHashMap;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::with_cases(64) })]

        #[test]
        fn deltas_add_up_through_growth_and_grants(
            steps in prop::collection::vec((0..60i64, 1..4i32, 16..999i64, 0..2000i64, 0..20), 0..600),
        ) {
            let mut table = Table::default();
            let (mut made, mut taken) = (FxHashMap::default(), FxHashMap::default());
            let add = |sums: &mut FxHashMap<Key, (i64, i64)>, key, objects, bytes| {
                let sum = sums.entry(key).or_default();
                *sum = (sum.0 + objects, sum.1 + bytes);
            };
            for (context, class, size, grant, dice) in steps {
                let key = Key { context: Context { callers: context << 24, line: 7 }, class: ClassKey { word: class / 2, hash: 1 + class % 2 } };
                let row = table.find(key).unwrap_or_else(|| table.insert(key, Layout::default(), key));
                if table.count(row, size) {
                    table.grant(row, grant);
                }
                add(&mut made, key, 1, size);
                if dice == 0 {
                    table.take_counts().for_each(|(&key, objects, bytes)| add(&mut taken, key, objects, bytes));
                }
            }
            table.take_counts().for_each(|(&key, objects, bytes)| add(&mut taken, key, objects, bytes));
            prop_assert_eq!(made, taken);
        }

        #[test]
        fn an_array_is_its_header_and_elements_rounded_up(
            header in 12..=24i64, shift in 0..4u32, alignment in 3..=8u32, length in 0..i32::MAX,
        ) {
            let unaligned = (header + (i64::from(length) << shift)).cast_unsigned();
            let size = Layout::array(header, 1 << shift, 1 << alignment).size(length);
            prop_assert_eq!(size.cast_unsigned(), unaligned.next_multiple_of(1 << alignment));
        }
    }
}
