//! The custom resource. `manifests.yaml` has its definition, with the defaults.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::core::{ApiResource, GroupVersionKind, Object};
use serde::{Deserialize, Serialize};

pub type PythonEnvironment = Object<Spec, Status>;

pub fn kind() -> ApiResource {
    ApiResource::from_gvk(&GroupVersionKind::gvk("example.com", "v1", "PythonEnvironment"))
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Spec {
    pub requirements: Vec<String>,
    #[serde(rename = "memoryMiB")]
    pub memory_mib: u64,
    pub timeout_seconds: u64,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Status {
    #[serde(default)]
    pub conditions: Vec<Condition>,
}
