//! Puts the functions of a plain run, and then those of the sidecar, side by side in the static binary.
//!
//! The kernel maps 64 KiB or more around each page that runs. Scattered among the other commands' code, a few hundred
//! kibibytes of functions would bring in megabytes. A list that is out of date costs only memory.
//!
//! The other commands' code goes last. That is what a run leaves out when it may not lock all of its pages.

fn main() {
    let variable = |name: &str| std::env::var(name).unwrap_or_default();
    let scripts = ["hot-functions.ld", "other-commands.ld"];
    scripts.iter().for_each(|script| println!("cargo::rerun-if-changed={script}"));
    // Other builds are left alone, since not every linker knows INSERT.
    let is_static = variable("CARGO_CFG_TARGET_FEATURE").contains("crt-static");
    if is_static && variable("CARGO_CFG_TARGET_OS") == "linux" && variable("PROFILE") == "release" {
        for script in scripts {
            println!("cargo::rustc-link-arg-bins=-T{}/{script}", variable("CARGO_MANIFEST_DIR"));
        }
        // The kernel's windows are aligned in memory and its cache's blocks in the file. If they differ, it maps two.
        println!("cargo::rustc-link-arg-bins=-Wl,-z,max-page-size=65536");
    }
}
