//! Directories that hold conversations or secrets.

use std::{fs::DirBuilder, io, path::Path};

/// Makes a directory, and any above it, that only its owner may enter. One that exists stays as it is.
pub(crate) fn create_private(dir: &Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(dir)
}
