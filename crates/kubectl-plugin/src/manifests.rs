//! Reads which objects the files of `kubectl apply -f` and `-k` stand for.

use encoding_rs_io::DecodeReaderBytesBuilder;
use serde::Deserialize;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use whykilled_k8s::Applied;

/// The files that kubectl reads in a directory.
const EXTENSIONS: [&str; 3] = ["json", "yaml", "yml"];

/// Nothing else is read, so no message can quote a Secret's data.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Document {
    api_version: Option<String>,
    kind: Option<String>,
    metadata: Option<Metadata>,
    items: Option<Vec<Document>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Metadata {
    name: Option<String>,
    namespace: Option<String>,
}

/// The objects in a file, in a directory's files, or with `-` on stdin.
pub(crate) fn from_path(path: &Path, recursive: bool) -> Result<Vec<Applied>, String> {
    let failed = |why: &dyn std::fmt::Display| format!("cannot read {}: {why}", path.display());
    if path.as_os_str() == "-" {
        return objects(io::stdin()).map_err(|why| format!("cannot read stdin: {why}"));
    }
    if path.to_str().is_some_and(|path| path.starts_with("http://") || path.starts_with("https://")) {
        return Err("-f does not fetch addresses: pipe the file in, as in `curl -fsS URL | ... -f -`".to_owned());
    }
    if !path.is_dir() {
        return objects(std::fs::File::open(path).map_err(|error| failed(&error))?).map_err(|why| failed(&why));
    }
    let entries = std::fs::read_dir(path).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut entries: Vec<PathBuf> = entries.map_err(|error| failed(&error))?;
    entries.retain(|entry| match entry.is_dir() {
        // A link could lead back to where it is.
        true => recursive && !entry.is_symlink(),
        false => entry.extension().is_some_and(|extension| EXTENSIONS.iter().any(|known| extension == *known)),
    });
    entries.sort();
    let found: Result<Vec<Vec<Applied>>, String> = entries.iter().map(|entry| from_path(entry, recursive)).collect();
    Ok(found?.concat())
}

/// The objects that kubectl's own kustomize builds from a directory.
pub(crate) fn from_kustomization(directory: &Path) -> Result<Vec<Applied>, String> {
    let mut kubectl = Command::new("kubectl");
    kubectl.args(["kustomize", "--"]).arg(directory).stderr(Stdio::inherit());
    let output = kubectl.output().map_err(|error| format!("-k needs kubectl on the PATH: {error}"))?;
    let failed = |why: &str| format!("cannot build the kustomization in {}: {why}", directory.display());
    if !output.status.success() {
        return Err(failed("`kubectl kustomize` failed"));
    }
    objects(&output.stdout[..]).map_err(|why| failed(&why))
}

fn objects(bytes: impl Read) -> Result<Vec<Applied>, String> {
    let mut text = String::new();
    let mut decoder = DecodeReaderBytesBuilder::new().encoding(None).strip_bom(true).build(bytes);
    decoder.read_to_string(&mut text).map_err(|error| error.to_string())?;
    // Several JSON objects in a row are not YAML.
    let as_json: Result<Vec<Document>, _> = serde_json::Deserializer::from_str(&text).into_iter().collect();
    let options = serde_saphyr::options! {
        // A bundle of definitions has millions of nodes.
        budget: serde_saphyr::budget! {
            max_nodes: usize::MAX,
            max_events: usize::MAX,
            max_documents: usize::MAX,
            enforce_alias_anchor_ratio: false,
        },
        duplicate_keys: serde_saphyr::DuplicateKeyPolicy::LastWins,
        with_snippet: false,
    };
    let documents = as_json.or_else(|_| serde_saphyr::from_multiple_with_options(&text, options));
    let mut found = Vec::new();
    for (place, document) in
        documents.map_err(|error| format!("it is not a manifest: {error}"))?.into_iter().enumerate()
    {
        document.add_to(&mut found).map_err(|why| format!("its object number {} {why}", place + 1))?;
    }
    Ok(found)
}

impl Document {
    fn add_to(self, found: &mut Vec<Applied>) -> Result<(), String> {
        let Document { api_version, kind, metadata, items } = self;
        let (api_version, kind) = api_version.zip(kind).ok_or("has no apiVersion or no kind")?;
        let Metadata { name, namespace } = metadata.unwrap_or_default();
        match name {
            _ if kind == "Kustomization" && api_version.starts_with("kustomize.config.") => {
                return Err("is a Kustomization: give its directory to -k".to_owned());
            }
            Some(name) => found.push(Applied { api_version, kind, namespace: namespace.unwrap_or_default(), name }),
            None if kind.ends_with("List") => items.into_iter().flatten().try_for_each(|item| item.add_to(found))?,
            None => return Err(format!("({kind}) has no name. For generateName, wait for `kubectl create -o name`")),
        }
        Ok(())
    }
}
