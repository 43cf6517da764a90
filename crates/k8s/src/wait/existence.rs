//! Kinds that have nothing to wait for. They only have to exist.

use super::rights::needs;
use super::target::Target;
use crate::Error;
use crate::client::api::Api;
use crate::client::backoff::briefly;

const ONLY_METADATA: &str = "application/json;as=PartialObjectMetadata;v=v1;g=meta.k8s.io, application/json";
const NOTHING: &str = "there is nothing to wait for";

/// What to say of it.
pub(super) async fn check(api: Api, target: Target) -> Result<String, Error> {
    // To read a Secret can set off an audit's alarm. With `-A`, it is not known where an object is.
    if target.resource.kind == "Secret" || (target.resource.is_namespaced && target.namespace.is_empty()) {
        return Ok(format!("{NOTHING}, and it was not looked up"));
    }
    let name: String = form_urlencoded::byte_serialize(target.name.as_bytes()).collect();
    let path = format!("{}/{}", target.resource.path(Some(&target.namespace)), name.replace('+', "%20"));
    match briefly(|| async { api.open_as(ONLY_METADATA, &path, &[]).await?.bytes().await }).await {
        Ok(_) => Ok(NOTHING.to_owned()),
        Err(failure) if failure.is_forbidden() => {
            Ok(format!("{NOTHING}, and it was not looked up. {}", needs("get", &target.resource.full_name())))
        }
        Err(failure) if failure.status == Some(404) => Err(target.not_found()),
        Err(failure) => Err(failure.into()),
    }
}
