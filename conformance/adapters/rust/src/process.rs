//! What the process holds.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::{fs, io};

struct Counting(AtomicUsize);

#[global_allocator]
static ALLOCATOR: Counting = Counting(AtomicUsize::new(0));

// SAFETY: every call goes to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        self.0.fetch_add(layout.size(), Relaxed);
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        self.0.fetch_sub(layout.size(), Relaxed);
        unsafe { System.dealloc(pointer, layout) }
    }
}

pub fn live_bytes() -> usize {
    ALLOCATOR.0.load(Relaxed)
}

pub fn live_threads() -> io::Result<usize> {
    if cfg!(target_os = "linux") {
        return Ok(fs::read_dir("/proc/self/task")?.count());
    }
    let listing = std::process::Command::new("ps").args(["-M", &std::process::id().to_string()]).output()?;
    Ok(String::from_utf8_lossy(&listing.stdout).lines().skip(1).count())
}
