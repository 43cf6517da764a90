//! Puts the functions of a plain run, and then those of the sidecar, side by side in the static binary.
//!
//! The kernel maps 64 KiB or more around each page that runs. Scattered among the other commands' code, a few hundred
//! kibibytes of functions would bring in megabytes. A list that is out of date costs only memory.

fn main() {
    let variable = |name: &str| std::env::var(name).unwrap_or_default();
    println!("cargo::rerun-if-changed=hot-functions.ld");
    // Other builds are left alone, since not every linker knows INSERT.
    if variable("CARGO_CFG_TARGET_FEATURE").contains("crt-static") && variable("PROFILE") == "release" {
        println!("cargo::rustc-link-arg-bins=-T{}/hot-functions.ld", variable("CARGO_MANIFEST_DIR"));
        // The kernel's windows are aligned in memory and its cache's blocks in the file. If they differ, it maps two.
        println!("cargo::rustc-link-arg-bins=-Wl,-z,max-page-size=65536");
    }
}
