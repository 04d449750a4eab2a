//! The one way in which Semel hashes a list of values. Stored ids and fingerprints depend on it.

use sha2::{Digest as _, Sha256};

/// SHA-256 over items that each follow their length (eight bytes, big-endian), so that no two
/// lists give the same input.
pub(crate) struct Digest(Sha256);

impl Digest {
    /// `purpose` is the first item: a digest made for one use never equals one made for another.
    pub(crate) fn new(purpose: &str) -> Self {
        let mut digest = Self(Sha256::new());
        digest.item(purpose);
        digest
    }

    pub(crate) fn item(&mut self, item: impl AsRef<[u8]>) -> &mut Self {
        let item = item.as_ref();
        self.count(item.len()).0.update(item);
        self
    }

    /// Says how many entries a nested list has.
    pub(crate) fn count(&mut self, count: usize) -> &mut Self {
        self.0.update((count as u64).to_be_bytes());
        self
    }

    /// The first `N` bytes of the hash.
    pub(crate) fn finish<const N: usize>(self) -> [u8; N] {
        let hash = self.0.finalize();
        std::array::from_fn(|index| hash[index])
    }
}
