//! A workload's label selector.

use crate::model::part;
use std::collections::BTreeMap;

part! {
    struct Selector {
        match_labels: BTreeMap<String, String>,
        match_expressions: Vec<Requirement>,
    }

    struct Requirement {
        key: String,
        operator: String,
        values: Vec<String>,
    }
}

impl Selector {
    /// The value of the parameter `labelSelector`.
    pub(crate) fn query(&self) -> String {
        let labels = self.match_labels.iter().map(|(key, value)| format!("{key}={value}"));
        let expressions =
            self.match_expressions.iter().map(|Requirement { key, operator, values }| match operator.as_str() {
                "Exists" => key.clone(),
                "DoesNotExist" => format!("!{key}"),
                _ => format!("{key} {} ({})", operator.to_lowercase(), values.join(",")),
            });
        labels.chain(expressions).collect::<Vec<_>>().join(",")
    }
}
