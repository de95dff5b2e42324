//! Keeps the agent's large blocks away from glibc's `malloc`, which the JVM shares.
//!
//! Once a large block is freed, glibc lets each of its arenas keep twice that much unused, for good: see `M_MMAP_THRESHOLD`
//! in mallopt(3). `malloc_trim` does not give that back.

use std::alloc::{GlobalAlloc, Layout, System};
use std::ffi::c_void;

/// Buffers that come and go many times a second are smaller, and are spared the page faults.
const LARGE: usize = 512 << 10;
const SMALLEST_PAGE: usize = 4096;

struct Allocator;

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

fn is_mapped(size: usize, align: usize) -> bool {
    size >= LARGE && align <= SMALLEST_PAGE
}

fn or_null(start: *mut c_void) -> *mut u8 {
    if start == libc::MAP_FAILED { std::ptr::null_mut() } else { start.cast() }
}

fn map(bytes: usize) -> *mut u8 {
    let (access, kind) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
    // SAFETY: without MAP_FIXED, a new mapping replaces nothing.
    or_null(unsafe { libc::mmap(std::ptr::null_mut(), bytes, access, kind, -1, 0) })
}

// SAFETY: a block's layout says where it came from, and it goes back there. A mapping is zeroed and aligned to a page.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise is passed on.
        if is_mapped(layout.size(), layout.align()) { map(layout.size()) } else { unsafe { System.alloc(layout) } }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        if is_mapped(layout.size(), layout.align()) {
            map(layout.size())
        } else {
            // SAFETY: as above.
            unsafe { System.alloc_zeroed(layout) }
        }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller gives up a block that it got with this layout.
        unsafe {
            match is_mapped(layout.size(), layout.align()) {
                true => _ = libc::munmap(block.cast(), layout.size()),
                false => System.dealloc(block, layout),
            }
        }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, new_size: usize) -> *mut u8 {
        // SAFETY: as above, and the caller promises that the new size makes a layout. A failure leaves the block as it was.
        unsafe {
            match [layout.size(), new_size].map(|size| is_mapped(size, layout.align())) {
                [false, false] => System.realloc(block, layout, new_size),
                [true, true] => or_null(libc::mremap(block.cast(), layout.size(), new_size, libc::MREMAP_MAYMOVE)),
                _ => {
                    let moved = self.alloc(Layout::from_size_align_unchecked(new_size, layout.align()));
                    if !moved.is_null() {
                        moved.copy_from_nonoverlapping(block, layout.size().min(new_size));
                        self.dealloc(block, layout);
                    }
                    moved
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_block_keeps_its_bytes_as_it_grows_and_shrinks_across_the_limit() {
        let (mut random, mut block) = (fastrand::Rng::with_seed(1), Vec::<u8>::new());
        for _ in 0..40 {
            let (kept, len) = (block.len(), random.usize(1..3 * super::LARGE));
            block.truncate(len);
            block.extend((kept..len).map(|at| (at % 251) as u8));
            block.shrink_to_fit();
            assert!(block.iter().enumerate().all(|(at, &byte)| byte == (at % 251) as u8));
        }
    }
}
