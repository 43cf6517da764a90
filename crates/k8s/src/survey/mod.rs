//! What is dying or stuck among many pods.
