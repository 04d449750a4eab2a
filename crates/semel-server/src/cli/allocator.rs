//! Keeping the process's resident memory close to what its budget has granted.

use std::ffi::c_long;
use std::time::Duration;

/// A freed block of this size goes back to the system at once.
const LARGE_BLOCK_KIB: c_long = 1024;
/// While the budget has granted more than this, every freed page goes back to the system at once.
const KEEP_FREED_PAGES_UP_TO: usize = 48 * 1024 * 1024;
const LOOK_EVERY: Duration = Duration::from_millis(50);

/// The allocator would keep a large block for seconds, by when the budget has granted those bytes again.
///
/// Huge pages would make a busy node 2% faster and 20 MiB larger, and under a flood they waste five times that.
/// Children inherit that setting, so commands that run the user's programs do not call this.
pub(super) fn be_thrifty() {
    mimalloc::option_set(mimalloc::sys::mi_option_arena_purge_immediate_size, LARGE_BLOCK_KIB);
    #[cfg(target_os = "linux")]
    rustix::thread::disable_transparent_huge_pages(true).ok();
}

/// Keeping freed pages for a few seconds spares a busy node their faults. Under a flood they come to tens of MiB.
pub(super) async fn free_pages_while_flooded() {
    let usual_delay = mimalloc::option_get(mimalloc::sys::mi_option_purge_delay);
    loop {
        let delay = if semel::capacity::used() > KEEP_FREED_PAGES_UP_TO { 0 } else { usual_delay };
        mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, delay);
        tokio::time::sleep(LOOK_EVERY).await;
    }
}
