//! Mistakes in the manifests that an API server accepts, and only a container runtime refuses.

use crate::{assert_no_faults, paths_in};
use regex::Regex;
use whykilled_tests::repository;

#[test]
fn no_volume_is_mounted_where_the_image_has_its_program() {
    let mount = Regex::new(r#"mountPath: *"?/whykilled($|[/\s",}])"#).unwrap();
    let mut paths = [paths_in("docs/manifests"), paths_in("docs")].concat();
    paths.retain(|path| std::fs::read_to_string(repository().join(path)).is_ok_and(|text| mount.is_match(&text)));
    assert_no_faults(&paths, "/whykilled is a file in the image, so its container would not start. Use another path.");
}
