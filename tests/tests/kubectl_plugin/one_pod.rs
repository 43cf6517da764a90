//! What `pod` reads besides a pod's status.
