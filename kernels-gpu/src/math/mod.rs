//! The elementary functions that must run at memory speed.
