//! The plugin connects wherever kubectl does.
