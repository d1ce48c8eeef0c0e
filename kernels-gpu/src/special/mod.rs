//! Hurwitz zeta and the incomplete gamma functions.
