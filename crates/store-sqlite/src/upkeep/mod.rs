//! The files themselves: how large they are, and what deleted rows leave in them.

mod disk;
pub(crate) mod wipe;

pub use disk::DataFiles;
