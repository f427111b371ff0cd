//! A slow or hanging disk, a clock that jumps and few descriptors, for one process on Linux.

use std::{
    path::{Path, PathBuf},
    process::Command,
};

/// Builds the library to preload. `shim.c` has the variables that turn its faults on.
pub fn build(dir: &Path) -> PathBuf {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/bad_machine/shim.c");
    let (library, mut compiler) = (dir.join("shim.so"), Command::new("cc"));
    compiler.args(["-shared", "-fPIC", "-Wall", "-Wextra", "-o"]).arg(&library).arg(source);
    assert!(compiler.status().unwrap().success());
    library
}
