//! Saves renewed tokens in the kubeconfig file that holds their user.

use crate::client::connection::config::{UserEntry, read_kubeconfig};
use kube::config::Kubeconfig;
use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;
use std::time::Duration;
use tempfile::TempPath;

/// The `config` of an `auth-provider`.
pub(super) type ProviderConfig = HashMap<String, String>;

/// What the file holds now.
pub(super) fn read(entry: &UserEntry) -> Option<ProviderConfig> {
    let mut kubeconfig = read_kubeconfig(Some(&entry.file).filter(|file| file.is_file())?).ok()?;
    provider_config(&mut kubeconfig, &entry.name).cloned()
}

pub(super) async fn save(entry: &UserEntry, tokens: &ProviderConfig) -> io::Result<()> {
    let _lock = lock(&entry.file).await;
    // A link stays a link.
    let path = entry.file.canonicalize()?;
    let metadata = path.metadata()?;
    if !metadata.is_file() || metadata.permissions().readonly() {
        return Err(io::Error::other("it is read-only"));
    }
    let text = with_tokens(&fs::read_to_string(&path)?, &entry.name, tokens);
    let text = text.ok_or_else(|| io::Error::other("it no longer holds this user"))?;
    // A file that is mounted by itself, or is in someone else's directory, can only be written in place.
    replace(&path, &metadata, &text).or_else(|error| match error.kind() {
        io::ErrorKind::PermissionDenied | io::ErrorKind::ReadOnlyFilesystem | io::ErrorKind::ResourceBusy => {
            fs::write(&path, &text)
        }
        _ => Err(error),
    })
}

/// Takes the lock file that kubectl takes. One that stays for 2 s was left behind, and is no reason to lose a token.
async fn lock(file: &Path) -> Option<TempPath> {
    let path = file.with_added_extension("lock");
    for _ in 0..40 {
        match File::create_new(&path) {
            Ok(_) => return TempPath::try_from_path(path).ok(),
            Err(error) if error.kind() != io::ErrorKind::AlreadyExists => break,
            Err(_) => tokio::time::sleep(Duration::from_millis(50)).await,
        }
    }
    None
}

/// Replaces the file in one step, with the same owner and mode.
fn replace(path: &Path, old: &fs::Metadata, text: &str) -> io::Result<()> {
    let mut new = tempfile::Builder::new().prefix(".whykilled-").tempfile_in(path.parent().unwrap_or(path))?;
    #[cfg(unix)]
    {
        use std::os::unix::fs::{MetadataExt, fchown};
        fchown(new.as_file(), Some(old.uid()), Some(old.gid()))?;
    }
    new.as_file().set_permissions(old.permissions())?;
    new.write_all(text.as_bytes())?;
    new.as_file().sync_all()?;
    new.persist(path).map(drop).map_err(|failure| failure.error)
}

fn provider_config<'a>(kubeconfig: &'a mut Kubeconfig, user: &str) -> Option<&'a mut ProviderConfig> {
    let named = kubeconfig.auth_infos.iter_mut().find(|named| named.name == user)?;
    Some(&mut named.auth_info.as_mut()?.auth_provider.as_mut()?.config)
}

/// Puts the tokens where the old ones stand, which keeps comments and layout.
/// Where that would not say the right thing, the whole file is written anew, as kubectl always does.
fn with_tokens(text: &str, user: &str, tokens: &ProviderConfig) -> Option<String> {
    let parse = |text: &str| Kubeconfig::from_yaml(text.trim_start_matches('\u{feff}')).ok();
    let (mut wanted, mut edited) = (parse(text)?, text.to_owned());
    let config = provider_config(&mut wanted, user)?;
    for (name, token) in tokens {
        if let Some(old) = config.insert(name.clone(), token.clone()).filter(|old| !old.is_empty()) {
            edited = edited.replace(&old, token);
        }
    }
    let is_right = serde_json::to_value(parse(&edited)).ok() == serde_json::to_value(&wanted).ok();
    if is_right { Some(edited) } else { serde_saphyr::to_string(&wanted).ok() }
}
