//! Holds the modules to the layers that `lib.rs` names.

use std::path::{Path, PathBuf};

/// The modules of each layer, from the lowest up.
fn layers() -> Vec<Vec<&'static str>> {
    let rows = include_str!("lib.rs").lines().filter_map(|line| line.strip_prefix("// ")?.split_once(". "));
    let numbered = rows.filter(|(number, _)| number.parse::<u8>().is_ok());
    numbered.map(|(_, row)| row.split('`').skip(1).step_by(2).collect()).collect()
}

fn sources(path: &Path) -> Vec<PathBuf> {
    match std::fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| sources(&entry.unwrap().path())).collect(),
        Err(_) => Vec::from_iter(path.extension().is_some_and(|kind| kind == "rs").then(|| path.to_owned())),
    }
}

#[test]
fn a_module_imports_only_from_the_layers_below_it() {
    let layers = layers();
    let layer_of = |module: &str| layers.iter().position(|layer| layer.contains(&module));
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut imports = 0;
    for file in sources(&root) {
        let path = file.strip_prefix(&root).unwrap().with_extension("");
        let own = path.iter().next().unwrap().to_str().unwrap();
        // A test may use any layer to set its scene.
        if ["lib", "layers"].contains(&own) || path.iter().any(|part| part == "tests") {
            continue;
        }
        let own_layer = layer_of(own).unwrap_or_else(|| panic!("lib.rs gives {own} no layer"));
        let source = std::fs::read_to_string(&file).unwrap();
        for import in source.split("#[cfg(test)]\nmod tests {").next().unwrap().split("crate::").skip(1) {
            let module = import.split(|next: char| !next.is_alphanumeric() && next != '_').next().unwrap();
            let is_below = layer_of(module).is_some_and(|layer| layer < own_layer);
            assert!(module == own || is_below, "{} imports crate::{module}, which is not below it", path.display());
            imports += 1;
        }
    }
    assert!(imports > 100, "only {imports} imports were found");
}
