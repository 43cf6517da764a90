//! Names the right that the user lacks, and what is lost without it.

use crate::Error;
use crate::client::api::Failure;
use crate::client::mirror::Mirror;
use crate::client::resource::Resource;
use crate::client::role_needs;

pub(super) fn needs(verb: &str, resources: &str) -> String {
    role_needs(&format!("{verb} on {resources}"))
}

/// The error for a failure that ends the command.
pub(super) fn refusal(failure: Failure, verb: &str, resource: &Resource) -> Error {
    match failure.is_forbidden() {
        true => Error::new(format!("{}. {}", Error::from(failure), needs(verb, &resource.full_name()))),
        false => failure.into(),
    }
}

/// The warning for a mirror that does without a right.
pub(super) fn warning<T>(mirror: &Mirror<T>, resource: &Resource) -> Option<String> {
    let loss = match &*resource.plural {
        _ if mirror.objects.is_some() => "Without it, changes are seen some seconds late",
        _ if !mirror.is_denied() => return None,
        "pods" => "Without it, what is wrong with a pod cannot be shown",
        "events" => "Without it, problems that show only in Events are missed",
        "replicasets" | "controllerrevisions" => "Without it, some pods of the present revision may be missed",
        _ => "Without it, only their new pods are followed",
    };
    Some(format!("{} {loss}.", needs(mirror.lacks?, &resource.full_name())))
}
