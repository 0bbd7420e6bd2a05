//! Reading large objects without holding them.
