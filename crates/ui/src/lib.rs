//! The files of the web interface, which the build script makes from `ui/`.

/// Each file's path, and its bytes in gzip.
pub static FILES: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/files.rs"));
