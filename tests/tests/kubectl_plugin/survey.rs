//! `pods`, and `pod` on a workload.
